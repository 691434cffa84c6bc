package differ

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A scripted request is sent as it is, as the user if one is named, and a PATCH as a merge patch.
type scripted struct{ user, method, path, body string }

// playOnBoth compares the verdicts on requests that involve several objects or users, and so fit no sample.
func playOnBoth(t *testing.T, script []scripted) {
	keelson, reference := connect(t, harness.StartKeelson(t)), connect(t, harness.StartReference(t))
	for _, r := range script {
		var header []string
		if r.method == "PATCH" {
			header = []string{"Content-Type", "application/merge-patch+json"}
		}
		if r.user != "" {
			header = append(header, "Impersonate-User", r.user)
		}
		var body object
		if r.body != "" {
			body = documents("# Not JSON, although it starts with a brace.\n" + r.body)[0]
		}
		outcome := func(s *server) string {
			a := s.send(r.method, r.path, body, header...)
			return fmt.Sprint(a.Code, complaints(decode[object](a.Body), a.Code == http.StatusUnprocessableEntity))
		}
		if want, got := outcome(reference), outcome(keelson); want != got {
			t.Errorf("%v:\n-%s\n+%s", r, want, got)
		}
		if strings.HasSuffix(r.path, "/clusterrolebindings") { // The reference's caches follow its writes.
			name := text(body, "/metadata/name")
			harness.Eventually(t, "the role "+name, func() error {
				if a := reference.send("GET", "/"+name, nil, "Impersonate-User", name); a.Code == http.StatusForbidden {
					return errors.New(string(a.Body))
				}
				return nil
			})
		}
	}
}

// grant gives a user the rules, and the right to a path of the user's name, by which to see that they are in force.
func grant(user, rules string) []scripted {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	return []scripted{
		{"", "POST", rbac + "clusterroles", fmt.Sprintf(`{metadata: {name: %s}, rules: [%s, {verbs: [get], nonResourceURLs: [/%[1]s]}]}`, user, rules)},
		{"", "POST", rbac + "clusterrolebindings", fmt.Sprintf(`{metadata: {name: %s}, roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user)},
	}
}

func TestWritersOfAClaimsStatusAreToldApartAsOnTheReference(t *testing.T) {
	const (
		claims = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
		status = claims + "/c/status"
		rule   = `{apiGroups: [resource.k8s.io], verbs: [%q], resources: [resourceclaims/%s], resourceNames: [%s]},`
		a, b   = `{driver: a.io, pool: p, device: d}`, `{driver: b.io, pool: p, device: d}`
		bind   = `{status: {allocation: {devices: {results: [{request: r, driver: a.io, pool: p, device: d}, {request: r, driver: b.io, pool: p, device: d}]}}}}`
	)
	writes := strings.TrimSuffix(fmt.Sprintf(rule, "patch", "status", ""), ",")
	harness.UseLevel(t, level.Newest)
	playOnBoth(t, slices.Concat(
		grant("binder", fmt.Sprintf(rule, "patch", "binding", "")+writes),
		grant("driver", fmt.Sprintf(rule, "arbitrary-node:patch", "driver", "a.io")+fmt.Sprintf(rule, "associated-node:patch", "driver", "b.io")+writes),
		[]scripted{
			{"", "POST", claims, `{metadata: {name: c}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}`},
			{"driver", "PATCH", status, bind},
			{"binder", "PATCH", status, bind},
			{"binder", "PATCH", status, `{status: {devices: [` + a + `]}}`},
			{"driver", "PATCH", status, `{status: {devices: [` + a + `]}}`},
			{"driver", "PATCH", status, `{status: {devices: [` + a + `, ` + b + `]}}`},
			{"binder", "PATCH", status, `{status: {devices: null}}`},
			{"binder", "PATCH", status, `{status: {allocation: null}}`},
		}))
}

func TestServicesAndBindingsReachOtherObjectsAsOnTheReference(t *testing.T) {
	const in = "/api/v1/namespaces/default/"
	harness.AtLiveLevels(t, func(t *testing.T) {
		playOnBoth(t, []scripted{
			{"", "POST", in + "services", `{metadata: {name: s}, spec: {clusterIP: None}}`},
			{"", "POST", in + "endpoints", `{metadata: {name: s}}`},
			{"", "GET", in + "services/s/proxy/", ""},
			{"", "DELETE", in + "services/s", ""},
			{"", "GET", in + "endpoints/s", ""},
			{"", "POST", in + "bindings", `{metadata: {name: p}, target: {name: A_}}`},
		})
	})
}
