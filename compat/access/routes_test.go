package access

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
)

const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}]}}`

type route struct{ method, path string }

func TestEveryRouteRefusesStrangers(t *testing.T) {
	plane := harness.StartKeelson(t)
	plane.KubectlWith(widgets, "create", "-f", "-")
	// The default roles let anyone see the version and the health, and let any user discover and review themselves.
	plane.Kubectl("delete", "clusterrolebindings", "system:public-info-viewer", "system:discovery", "system:basic-user")
	routes := slices.Concat(resourceRoutes(t, plane.Config), otherRoutes(t, plane.Config))
	if len(routes) < 800 {
		t.Fatalf("found only %d routes", len(routes))
	}

	anonymous := rest.AnonymousClientConfig(plane.Config)
	anonymous.NextProtos = []string{"http/1.1"} // HTTP/2 gives a stranger one request for each handshake.
	forger, nobody := rest.CopyConfig(anonymous), rest.CopyConfig(anonymous)
	forger.BearerToken = "forged"
	plane.Kubectl("create", "serviceaccount", "nobody")
	plane.Kubectl("delete", "clusterrolebindings", "system:service-account-issuer-discovery")
	nobody.BearerToken = strings.TrimSpace(plane.Kubectl("create", "token", "nobody"))
	for name, c := range map[string]struct {
		config *rest.Config
		want   int
	}{
		"no credentials":    {anonymous, http.StatusForbidden},
		"false credentials": {forger, http.StatusUnauthorized},
		"no permissions":    {nobody, http.StatusForbidden},
	} {
		client, err := rest.HTTPClientFor(c.config)
		harness.Check(t, err)
		for _, r := range routes {
			req, err := http.NewRequestWithContext(t.Context(), r.method, plane.Config.Host+r.path, nil)
			harness.Check(t, err)
			response, err := client.Do(req)
			harness.Check(t, err)
			var status metav1.Status
			if err := json.NewDecoder(response.Body).Decode(&status); err != nil || response.StatusCode != c.want || int(status.Code) != c.want {
				t.Errorf("%s: %s %s: got %s, want %d", name, r.method, r.path, response.Status, c.want)
			}
			harness.Check(t, response.Body.Close())
		}
	}
}

func resourceRoutes(t *testing.T, admin *rest.Config) (routes []route) {
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(admin).ServerGroupsAndResources()
	harness.Check(t, err)
	methods := map[string]string{
		"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE",
	}
	for _, list := range lists {
		root := "/apis/" + list.GroupVersion
		if list.GroupVersion == "v1" {
			root = "/api/v1"
		}
		for _, resource := range list.APIResources {
			plural, subresource, _ := strings.Cut(resource.Name, "/")
			collections := []string{plural}
			if resource.Namespaced {
				collections = append(collections, "namespaces/default/"+plural)
			}
			for _, collection := range collections {
				for _, verb := range resource.Verbs {
					target := path.Join(root, collection)
					if subresource != "" || slices.Contains([]string{"get", "update", "patch", "delete"}, verb) {
						target = path.Join(target, "default", subresource)
					}
					if verb == "watch" {
						routes = append(routes, route{"GET", path.Join(root, "watch", collection)})
						target += "?watch=true"
					}
					routes = append(routes, route{methods[verb], target})
				}
			}
		}
	}
	return routes
}

func otherRoutes(t *testing.T, admin *rest.Config) (routes []route) {
	text, err := discovery.NewDiscoveryClientForConfigOrDie(admin).RESTClient().Get().AbsPath("/").DoRaw(t.Context())
	harness.Check(t, err)
	var index metav1.RootPaths
	harness.Check(t, json.Unmarshal(text, &index))
	for _, listed := range append(index.Paths, "/", "/debug/pprof/heap", "/unknown") {
		routes = append(routes, route{"GET", listed}, route{"POST", listed})
	}
	return routes
}
