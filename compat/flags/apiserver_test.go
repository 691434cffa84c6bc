package flags

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

const apiServerCases = "testdata/kube-apiserver.txt"

// recordedLevels are the columns of verdicts.
var recordedLevels = []level.Level{level.Oldest, level.Newest}

func startKeelson(t *testing.T, storeURL string, flags ...string) *harness.Plane {
	return harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, storeURL, flags...)
}

func TestEachFlagOfKubeAPIServer(t *testing.T) {
	manual := readManual(t, "apiserver-flags.md")
	cases := readCases(t, apiServerCases, manual)
	checkRefusals(t, cases, manual)
	for column, l := range recordedLevels {
		t.Run(l.String(), func(t *testing.T) {
			harness.UseLevel(t, l)
			store := harness.StartEtcd(t, "--unsafe-no-fsync")
			plane := startKeelson(t, store.URL, "--etcd-prefix=/") // An empty prefix must find the same data.
			plane.Kill()                                           // It has made the keys and the first objects for all the others.
			usual := slices.DeleteFunc(plane.Args()[2:], func(arg string) bool {
				return slices.Contains([]string{"secure-port", "authorization-mode", "enable-admission-plugins"}, nameOf(arg))
			})
			files := writeFiles(t, plane.Dir, store.URL)
			try := func(t *testing.T, c *testCase, started string, program ...string) outcome {
				_, port, _ := net.SplitHostPort(must.FreeAddresses(t, 1)[0])
				args := c.over(append([]string{"--secure-port=" + port}, usual...))
				return attempt(t, slices.Concat(program, files.expand(args)), started)
			}
			tryKeelson := func(t *testing.T, c *testCase) outcome {
				return try(t, c, "the API server is ready", harness.Keelson(t), "apiserver")
			}
			record(t, apiServerCases, cases, column, func(t *testing.T, c *testCase) outcome {
				if tryKeelson(t, c).verdict == refuses {
					return try(t, c, "Serving securely", harness.Reference(t, "kube-apiserver"))
				}
				// By this line it has checked its flags and read most files. The rest of a start would take ten times as long.
				return try(t, c, "Using reconciler", harness.Reference(t, "kube-apiserver"))
			})
			for _, c := range cases {
				if l == level.Newest || c.verdicts[0] != c.verdicts[1] {
					t.Run(c.subject(), func(t *testing.T) {
						t.Parallel()
						c.check(t, manual[c.subject()], c.verdicts[column], tryKeelson(t, c))
					})
				}
			}
		})
	}
}

// A site is a folder with the files that cases name as $DIR/NAME, and the store that they name as $STORE, or as $HOST without its scheme.
type site struct{ dir, store string }

func (s site) expand(args []string) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, strings.NewReplacer("$DIR", s.dir, "$STORE", s.store, "$HOST", strings.TrimPrefix(s.store, "http://"), "$END", "$").Replace(arg))
	}
	return expanded
}

func writeFiles(t *testing.T, dir, store string) site {
	const config = "apiVersion: apiserver.config.k8s.io/v1\nkind: "
	for name, content := range map[string]string{
		"audit":          "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, resources: [{resources: [configmaps]}], namespaces: [default]}]",
		"admission":      config + "AdmissionConfiguration",
		"authentication": config + "AuthenticationConfiguration",
		"authorization":  config + "AuthorizationConfiguration\nauthorizers: [{type: RBAC, name: rbac}]",
		"encryption":     config + "EncryptionConfiguration\nresources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: c2VjcmV0IGlzIHNlY3VyZQ==}]}}]}]",
		"tracing":        config + "TracingConfiguration\nendpoint: " + store[len("http://"):],
		"egress":         "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration\negressSelections: [{name: cluster, connection: {proxyProtocol: Direct}}]",
		"webhook":        `{clusters: [{name: c, cluster: {server: "` + store + `"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`,
		"tokens":         "secret,ann,1\n",
		"empty":          "",
	} {
		harness.Check(t, os.WriteFile(dir+"/"+name, []byte(content), 0o600))
	}
	return site{dir, store}
}
