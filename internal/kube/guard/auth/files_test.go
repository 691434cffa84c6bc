package auth_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/up"
)

const encryptionFile = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - aesgcm: {keys: [{name: one, secret: c2VjcmV0IGlzIHNlY3VyZQ==}]}
`

func TestMistakeStopsTheStartAndIsNamed(t *testing.T) {
	for _, c := range []struct{ file, right, wrong, want string }{
		{"authentication.yaml", "audiences:", "audience:", `unknown field "jwt[0].issuer.audience"`},
		{"authentication.yaml", "!has(claims.banned)", "has(", "jwt[0].claimValidationRules[0].expression"},
		{"authentication.yaml", "kind: AuthenticationConfiguration", "kind: Other", "known AuthenticationConfiguration"},
		{"authorization.yaml", "failurePolicy: Deny", "failurePolicy: Maybe", "authorizers[1].failurePolicy"},
		{"authorization.yaml", "access.kubeconfig", "missing", "kubeConfigFile"},
		{"admission.yaml", "enforce: baseline", "enforce: basic", "defaults.enforce"},
		{"admission.yaml", "qps: 1", "qps: 0", "limits[0].qps"},
		{"selectors.yaml", "zone=a", "zone", "podNodeSelectorPluginConfig.fenced"},
		{"audit.yaml", "level: None", "level: Nothing", "rules[2].level"},
		{"tokens.csv", "bob,2", "bob", "line 2"},
		{"tokens.kubeconfig", "clusters:", "clusterz:", "clusters is empty"},
		{"proxies.crt", "CERTIFICATE", "KEY", "certificates"},
		{"encryption.yaml", "ZQ==", "ZQ", "resources[0].providers[0].aesgcm.keys[0].secret"},
		{"encryption.yaml", "kind: EncryptionConfiguration", "", "kind are required"},
	} {
		site := newSite(t)
		site.Write(t, "encryption.yaml", encryptionFile)
		site.Write(t, c.file, strings.ReplaceAll(site.Read(t, c.file), c.right, c.wrong))
		policy, set := flags.Policy(), pflag.NewFlagSet("up", pflag.ContinueOnError)
		policy.AddTo(set)
		must.Pass(t, set.Parse(append(site.Flags(t, "flags"), "--encryption-provider-config="+filepath.Join(site.Dir, "encryption.yaml"))))
		must.Pass(t, set.Set("emulated-version", level.Served().String())) // A process serves one level.
		ctx, stop := context.WithCancel(t.Context())
		cfg := up.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Policy: policy, Logger: slog.New(slog.DiscardHandler)}
		got := fmt.Sprint(up.Run(ctx, cfg, func(_, _ string) { stop() }))
		stop()
		if !strings.Contains(got, c.file) || !strings.Contains(got, c.want) || strings.Contains(got, "c2VjcmV0") || strings.Contains(got, "bobs-token") {
			t.Errorf("%s with %q: got %s, want the file and %s", c.file, c.wrong, got, c.want)
		}
	}
}

func TestAuthorizersAreReloaded(t *testing.T) {
	site := newSite(t)
	const head = "{apiVersion: apiserver.config.k8s.io/v1, kind: AuthorizationConfiguration, authorizers: [%s]}"
	const allow, deny = "{type: AlwaysAllow, name: allow}", `{type: Webhook, name: deny, webhook: {timeout: 1s, failurePolicy: Deny,
  subjectAccessReviewVersion: v1, matchConditionSubjectAccessReviewVersion: v1, matchConditions: [{expression: "request.extra['missing'][0] == ''"}],
  connectionInfo: {type: KubeConfigFile, kubeConfigFile: "%s/access.kubeconfig"}}}`
	synctest.Test(t, func(t *testing.T) {
		site.Write(t, "modes.yaml", fmt.Sprintf(head, allow))
		access, err := auth.New(auth.Config{
			ServiceAccounts: auth.NewTokenConfig(t), Logger: slog.New(slog.DiscardHandler),
			Authorization: auth.Authorization{File: filepath.Join(site.Dir, "modes.yaml")},
		})
		must.Pass(t, err)
		defer access.Close()
		for _, step := range []struct {
			file    string
			allowed bool
		}{
			{"authorizers: [", true},
			{fmt.Sprintf(head, "{type: RBAC, name: rbac}"), true}, // That takes a restart.
			{fmt.Sprintf(head, fmt.Sprintf(deny, site.Dir)+", "+allow), false},
			{"", false},
			{fmt.Sprintf(head, allow), true},
		} {
			site.Write(t, "modes.yaml", step.file)
			time.Sleep(time.Second)
			if err := access.Permit(t.Context(), &user.DefaultInfo{Name: "ann"}, &request.RequestInfo{Verb: "get", Path: "/"}); (err == nil) != step.allowed {
				t.Errorf("after %q: %v", step.file, err)
			}
		}
	})
}

func TestIssuersAreReloaded(t *testing.T) {
	site := newSite(t)
	access, err := auth.New(auth.Config{ServiceAccounts: auth.NewTokenConfig(t), File: filepath.Join(site.Dir, "authentication.yaml")})
	must.Pass(t, err)
	defer access.Close()
	token := site.Sign(t, map[string]any{"iss": site.URL, "aud": "cluster", "sub": "dee", "exp": time.Now().Add(time.Hour).Unix()})
	known := func(as string) func() bool {
		return func() bool {
			who, err := access.Authenticate(&http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}})
			return err == nil && who.GetName() == as
		}
	}
	eventually(t, known("oidc:dee"))
	site.Write(t, "authentication.yaml", strings.Replace(site.Read(t, "authentication.yaml"), "oidc:", "staff:", 1))
	eventually(t, known("staff:dee"))
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}
