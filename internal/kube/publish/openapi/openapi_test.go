package openapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type fixture struct {
	http.Handler
	t       *testing.T
	catalog *kind.Catalog
	builds  int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.serve("1", nil)
	f.Handler = NewHandler(func() *kind.Catalog { return f.catalog })
	return f
}

// serve makes a catalog of Deployments, and of Widgets whose schema tells its revision or fails to build.
func (f *fixture) serve(revision string, failure error) {
	described := spec.MapProperty(spec.StringProperty()).WithDescription("revision " + revision)
	f.catalog = &kind.Catalog{Resources: []*kind.Resource{
		kind.Single(kind.Spec[*appsv1.Deployment]{
			GroupVersion: appsv1.SchemeGroupVersion,
			Names:        kind.Names{Plural: "deployments", Namespaced: true},
			Subresources: []kind.Subresource{kind.Scale(kind.Scaling[*appsv1.Deployment]{})},
		}),
		kind.Single(kind.Spec[*unstructured.Unstructured]{
			GroupVersion: schema.GroupVersion{Group: "example.com", Version: "v1"},
			Names:        kind.Names{Plural: "widgets", Kind: "Widget", Namespaced: true},
			Traits: kind.Traits{Custom: &kind.Custom{
				Revision: revision,
				OpenAPIV2: func() (*spec.Swagger, error) {
					f.builds++
					definitions := spec.Definitions{"com.example.v1.Widget": *described, "com.example.v1.WidgetList": *described}
					return &spec.Swagger{SwaggerProps: spec.SwaggerProps{Definitions: definitions}}, failure
				},
				OpenAPIV3: func() (*spec3.OpenAPI, error) {
					f.builds++
					schemas := map[string]*spec.Schema{"com.example.v1.Widget": described, "com.example.v1.WidgetList": described}
					return &spec3.OpenAPI{Components: &spec3.Components{Schemas: schemas}}, failure
				},
			}},
		}),
	}}
}

func (f *fixture) get(url string, code int, header ...string) *httptest.ResponseRecorder {
	f.t.Helper()
	req, answer := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	if f.ServeHTTP(answer, req); answer.Code != code {
		f.t.Fatalf("%s: got %d %.200s, want %d", url, answer.Code, answer.Body, code)
	}
	return answer
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) index() map[string]string {
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	f.check(json.Unmarshal(f.get("/openapi/v3", 200).Body.Bytes(), &index))
	urls := map[string]string{}
	for name, entry := range index.Paths {
		urls[name] = entry.ServerRelativeURL
	}
	return urls
}

func TestEveryReferenceResolves(t *testing.T) {
	f := newFixture(t)
	urls := f.index()
	urls["v2"] = "/openapi/v2"
	for _, url := range urls {
		body := f.get(url, 200).Body.Bytes()
		var doc map[string]any
		f.check(json.Unmarshal(body, &doc))
		for _, ref := range regexp.MustCompile(`"\$ref":"#/([^"]*)"`).FindAllSubmatch(body, -1) {
			if _, found, _ := unstructured.NestedFieldNoCopy(doc, strings.Split(string(ref[1]), "/")...); !found {
				t.Errorf("%s lacks %s", url, ref[1])
			}
		}
	}
}

func TestProtobufSaysWhatJSONSays(t *testing.T) {
	f := newFixture(t)
	want2, err := openapiv2.ParseDocument(f.get("/openapi/v2", 200).Body.Bytes())
	f.check(err)
	var got2 openapiv2.Document
	f.check(proto.Unmarshal(f.get("/openapi/v2", 200, "Accept", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf").Body.Bytes(), &got2))
	slices.SortFunc(got2.Definitions.AdditionalProperties, func(a, b *openapiv2.NamedSchema) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(got2.Paths.Path, func(a, b *openapiv2.NamedPathItem) int { return strings.Compare(a.Name, b.Name) })
	if !proto.Equal(&got2, want2) {
		t.Error("version 2 differs")
	}

	want3, err := openapiv3.ParseDocument(f.get("/openapi/v3/apis/apps/v1", 200).Body.Bytes())
	f.check(err)
	var got3 openapiv3.Document
	f.check(proto.Unmarshal(f.get("/openapi/v3/apis/apps/v1", 200, "Accept", "application/com.github.proto-openapi.spec.v3.v1.0+protobuf").Body.Bytes(), &got3))
	if !proto.Equal(&got3, want3) {
		t.Error("version 3 differs")
	}
}

func TestDocumentsAreBuiltOnceForARevision(t *testing.T) {
	const widgets, apps = "apis/example.com/v1", "apis/apps/v1"
	f := newFixture(t)
	first := f.index()
	if f.builds != 0 {
		t.Errorf("the index cost %d builds", f.builds)
	}
	answer := f.get(first[widgets], 200, "Accept-Encoding", "gzip")
	if header := answer.Header(); header.Get("Cache-Control") != "public, immutable" || header.Get("Content-Encoding") != "gzip" {
		t.Errorf("a hashed document has the headers %v", header)
	}
	f.serve("1", nil)
	f.get(first[widgets], http.StatusNotModified, "If-None-Match", answer.Header().Get("ETag"))
	if f.get(first[widgets], 200); f.builds != 1 {
		t.Errorf("an unchanged kind was built %d times", f.builds)
	}

	f.get("/openapi/v2", 200)
	f.serve("2", nil)
	second := f.index()
	if second[apps] != first[apps] {
		t.Error("a CRD changed the hash of another group")
	}
	if moved := f.get(first[widgets], http.StatusMovedPermanently).Header().Get("Location"); moved != second[widgets] {
		t.Errorf("a stale hash leads to %s, want %s", moved, second[widgets])
	}
	for _, url := range []string{second[widgets], "/openapi/v2"} {
		if !strings.Contains(f.get(url, 200).Body.String(), "revision 2") {
			t.Errorf("%s is stale", url)
		}
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t)
	f.get("/openapi/v3/apis/example.com/v2", http.StatusNotFound)
	f.get("/openapi/v2", http.StatusNotAcceptable, "Accept", "text/html")
	f.serve("2", errors.New("not structural"))
	f.get("/openapi/v3/apis/example.com/v1", http.StatusInternalServerError)
	if body := f.get("/openapi/v2", 200).Body.String(); strings.Contains(body, "Widget") || !strings.Contains(body, "Deployment") {
		t.Error("version 2 should lack only the kind that failed")
	}
}
