package discovery

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const asAggregated = ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

type fixture struct {
	http.Handler
	catalog     *kind.Catalog
	terminating bool
}

func newFixture() *fixture {
	f := &fixture{}
	widgets := &kind.Resource{}
	for _, version := range []string{"v1alpha1", "v1", "other", "v2beta1", "v3"} {
		widgets.Versions = append(widgets.Versions, kind.Define(kind.Spec[*unstructured.Unstructured]{
			GroupVersion: schema.GroupVersion{Group: "example.com", Version: version},
			Names:        kind.Names{Plural: "widgets", Kind: "Widget"},
			Traits:       kind.Traits{Unserved: version == "v3", Custom: &kind.Custom{Terminating: func() bool { return f.terminating }}},
		}))
	}
	f.catalog = &kind.Catalog{Resources: []*kind.Resource{
		widgets,
		kind.Single(kind.Spec[*appsv1.DaemonSet]{
			GroupVersion: appsv1.SchemeGroupVersion,
			Names:        kind.Names{Plural: "daemonsets", Short: []string{"ds"}, Namespaced: true},
			Subresources: []kind.Subresource{kind.View("status", kind.Rules[*appsv1.DaemonSet]{}), kind.Scale(kind.Scaling[*appsv1.DaemonSet]{})},
		}),
		kind.Single(kind.Spec[*corev1.Binding]{GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "bindings"}, Traits: kind.Traits{Verbs: []string{"create"}}}),
	}}
	f.Handler = NewHandler(func() *kind.Catalog { return f.catalog }, "127.0.0.1:6443")
	return f
}

func (f *fixture) get(path, accept, etag string) *httptest.ResponseRecorder {
	req, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	req.Header = http.Header{"Accept": {accept}, "If-None-Match": {etag}}
	f.ServeHTTP(answer, req)
	return answer
}

func TestAnswers(t *testing.T) {
	f := newFixture()
	for _, c := range []struct {
		path, accept string
		code         int
		want         string
	}{
		{"/api", "", 200, `{"kind":"APIVersions","versions":["v1"],"serverAddressByClientCIDRs":[{"clientCIDR":"0.0.0.0/0","serverAddress":"127.0.0.1:6443"}]}`},
		{"/api/v1/", "", 200, `{"name":"bindings","singularName":"binding","namespaced":false,"kind":"Binding","verbs":["create"]}`},
		{"/apis/apps/v1", "", 200, `"shortNames":["ds"],"storageVersionHash":"dd7pWHUlMKQ="},{"name":"daemonsets/scale","singularName":"","namespaced":true,"group":"autoscaling"`},
		{"/apis/example.com/v1", "", 200, `"storageVersionHash":"aXSEt3iQTdQ="`},
		{"/apis/apps", "application/yaml", 200, "kind: APIGroup\nname: apps\n"},
		{"/apis", "application/json;g=apidiscovery.k8s.io;v=v9;as=APIGroupDiscoveryList,application/json", 200, `"kind":"APIGroupList"`},
		{"/apis/apps", "application/json" + asAggregated, 406, `"NotAcceptable"`},
		{"/apis/example.com/v3", "", 404, `"reason":"NotFound"`},
	} {
		if got := f.get(c.path, c.accept, ""); got.Code != c.code || !strings.Contains(got.Body.String(), c.want) {
			t.Errorf("%s as %q: got %d %s, want %d with %s", c.path, c.accept, got.Code, got.Body, c.code, c.want)
		}
	}
}

func TestOrderInEveryEncoding(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := apidiscoveryv2.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	for _, mediaType := range []string{"application/json", "application/yaml", "application/vnd.kubernetes.protobuf"} {
		answer := newFixture().get("/apis", mediaType+asAggregated, "")
		var list apidiscoveryv2.APIGroupDiscoveryList
		if err := runtime.DecodeInto(serializer.NewCodecFactory(scheme).UniversalDeserializer(), answer.Body.Bytes(), &list); err != nil {
			t.Fatal(err)
		}
		got := []string{answer.Header().Get("Content-Type")}
		for _, g := range list.Items {
			for _, v := range g.Versions {
				got = append(got, g.Name+"/"+v.Version)
			}
		}
		want := []string{mediaType + asAggregated, "apps/v1", "example.com/v1", "example.com/v2beta1", "example.com/v1alpha1", "example.com/other"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnswersFollowTheCatalog(t *testing.T) {
	f := newFixture()
	etag := f.get("/apis", "application/json"+asAggregated, "").Header().Get("ETag")
	if got := f.get("/apis", "application/json"+asAggregated, etag); got.Code != http.StatusNotModified {
		t.Errorf("an unchanged document got %d", got.Code)
	}

	f.terminating = true
	var list metav1.APIResourceList
	if err := json.Unmarshal(f.get("/apis/example.com/v1", "", "").Body.Bytes(), &list); err != nil || slices.Contains(list.APIResources[0].Verbs, "create") {
		t.Errorf("a CRD that is being deleted has %v, %v", list.APIResources, err)
	}

	f.catalog = &kind.Catalog{Resources: f.catalog.Resources[1:]}
	if got := f.get("/apis", "application/json"+asAggregated, etag); got.Code != http.StatusOK || strings.Contains(got.Body.String(), "widgets") {
		t.Errorf("after a withdrawal: %d %s", got.Code, got.Body)
	}
}
