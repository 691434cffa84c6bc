package clients

import (
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

func TestHelm(t *testing.T) {
	for _, program := range []string{"helm3", "helm"} {
		t.Run(program, func(t *testing.T) {
			p := start(t)
			helm := func(args ...string) string {
				t.Helper()
				return harness.Run(t, p.Command(program, append(args, "--namespace=shop")...))
			}
			wantRelease := func(want string) {
				t.Helper()
				got := p.Kubectl("get", "--namespace=shop", "deployments,configmaps,widgets", "--selector=app=web", "-o",
					"jsonpath={range .items[*]}{.kind}:{.spec.replicas}{.data.colour}{.spec.colour} {end}")
				if got != want {
					t.Errorf("the release holds %q, want %q", got, want)
				}
			}
			clusterIP := func() string {
				return p.Kubectl("get", "--namespace=shop", "service/web", "-o", "jsonpath={.spec.clusterIP}")
			}

			helm("install", "web", "testdata/chart", "--create-namespace")
			wantRelease("Deployment:1 ConfigMap:red ")
			address := clusterIP()
			wantMatch(t, address, `^10\.`)

			helm("upgrade", "web", "testdata/chart", "--set=replicas=2,colour=blue,widget=true")
			wantRelease("Deployment:2 ConfigMap:blue Widget:blue ")

			helm("rollback", "web", "1")
			wantRelease("Deployment:1 ConfigMap:red ")
			wantMatch(t, helm("history", "web"), `(?m)^2\s.*superseded`, `(?m)^3\s.*deployed.*Rollback to 1`)
			if got := clusterIP(); got != address {
				t.Errorf("the Service moved from %s to %s", address, got)
			}

			helm("uninstall", "web", "--wait")
			wantRelease("")
			if left := p.Kubectl("get", "--namespace=shop", "secrets,services,roles", "-o", "name"); left != "" {
				t.Errorf("uninstall left %s", left)
			}
		})
	}
}
