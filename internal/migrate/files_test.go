package migrate

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

func TestConfigurationFilesAreRead(t *testing.T) {
	const policy, config = "apiVersion: audit.k8s.io/v1\nkind: Policy\n", "apiVersion: apiserver.config.k8s.io/v1\n"
	for _, c := range []struct{ flag, content, want string }{
		{"audit-policy-file", policy + "rules: [{level: None, resources: [{verbs: [get]}]}]", `note: .*unknown field "rules\[0\].resources\[0\].verbs"`},
		{"audit-policy-file", policy + "rules: []\nrules: [{level: None}]", `note: .*"rules" already set`},
		{"audit-policy-file", "apiVersion: audit.k8s.io/v1\nrules: [{level: None}]\n---\nmore: 1", `note: .*follows the first document`},
		{"audit-policy-file", policy + "rules: [{level: Nothing}]", `obstacle: .*rules\[0\].level`},
		{"admission-control-config-file", config + "kind: AdmissionConfiguration\nplugins: [{name: PodSecurty}]", `note: .*"PodSecurty" is unknown`},
		{"admission-control-config-file", "podNodeSelectorPluginConfig: {a: b}", `obstacle: .*podNodeSelectorPluginConfig.a`},
		{"authentication-config", config + "kind: AuthenticationConfiguration\njwts: []", `obstacle: .*unknown field "jwts"`},
		{"authorization-config", config + "kind: AuthorizationConfiguration\nauthorizers: [{type: ABAC, name: a}]", `obstacle: .*ABAC`},
		{"egress-selector-config-file", "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration\negressSelections: [{name: moon, connection: {proxyProtocol: Direct}}]", `obstacle: .*moon`},
		{"audit_policy_file", policy + "rules: [{level: Nothing}]", `obstacle: .*rules\[0\].level`},
		{"token-auth-file", "secret,ann", `obstacle: .*--token-auth-file`},
		{"client-ca-file", "no PEM", `obstacle: .*--client-ca-file`},
		{"tracing-config-file", "# To be filled in.", `The API server can move`},
		{"tracing-config-file", "kind: Other", `obstacle: .*not TracingConfiguration`},
	} {
		dir, mounted := t.TempDir(), t.TempDir()
		must.Do(os.WriteFile(filepath.Join(mounted, "file"), []byte(c.content), 0o600))
		must.Do(os.WriteFile(filepath.Join(dir, "server.yaml"), []byte(`{kind: Pod, spec: {volumes: [{name: v, hostPath: {path: "`+mounted+`"}}], containers: [{
  image: "kube-apiserver:v1.34.3", command: [kube-apiserver, "--`+c.flag+`=/inside/file"], volumeMounts: [{name: v, mountPath: /inside}]}]}}`), 0o600))
		got, obstacles := outcome(t, Config{Manifests: dir})
		if !regexp.MustCompile(c.want).MatchString(got) || obstacles != strings.Count(c.want, "obstacle") {
			t.Errorf("--%s with %q: want %s, got:\n%.600s", c.flag, c.content, c.want, got)
		}
	}
}

func TestEtcdsConfigurationFileIsRead(t *testing.T) {
	for content, want := range map[string]string{
		"{name: far, data-dir: /inside/db, max-wals: 5}": `(?s)note: max-wals.*The store can move.*mv \S+/db \S+/db.before.*--name=far`,
		"{peer-transport-security: {allowed-cn: [a]}}":   `obstacle: .*--peer-trusted-ca-file`,
	} {
		dir, mounted := t.TempDir(), t.TempDir()
		must.Do(os.WriteFile(filepath.Join(mounted, "config"), []byte(content), 0o600))
		must.Do(os.WriteFile(filepath.Join(dir, "etcd.yaml"), []byte(`{kind: Pod, spec: {volumes: [{name: v, hostPath: {path: "`+mounted+`"}}], containers: [{
  command: [etcd, --config-file=/inside/config], volumeMounts: [{name: v, mountPath: /inside}]}]}}`), 0o600))
		if got, _ := outcome(t, Config{Manifests: dir}); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("with %s: want %s, got:\n%s", content, want, got)
		}
	}
}
