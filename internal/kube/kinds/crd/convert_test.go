package crd

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

func TestAListCallsTheWebhookInBatchesAndOnlyOnce(t *testing.T) {
	var calls, converted atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review apiextv1.ConversionReview
		must.Do(json.NewDecoder(req.Body).Decode(&review))
		calls.Add(1)
		review.Response = &apiextv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, raw := range review.Request.Objects {
			converted.Add(1)
			obj := &object{}
			must.Do(obj.UnmarshalJSON(raw.Raw))
			obj.SetAPIVersion(review.Request.DesiredAPIVersion)
			obj.Object["alias"], obj.Object["stray"] = obj.GetName(), true
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: obj})
		}
		w.Header().Set("Content-Type", "application/json")
		must.Do(json.NewEncoder(w).Encode(review))
	}))
	defer server.Close()

	definition := widgetsCRD()
	v2 := definition.Spec.Versions[0].DeepCopy()
	v2.Name, v2.Storage, v2.SelectableFields = "v2", false, []apiextv1.SelectableField{{JSONPath: ".alias"}}
	v2.Schema.OpenAPIV3Schema.Properties["alias"] = apiextv1.JSONSchemaProps{Type: "string"}
	definition.Spec.Versions = append(definition.Spec.Versions, *v2)
	definition.Spec.Conversion = &apiextv1.CustomResourceConversion{Strategy: apiextv1.WebhookConverter, Webhook: &apiextv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
	}}
	r := startRig(t)
	r.create(definition)
	for i := range 300 {
		r.must(r.createWidget(fmt.Sprint("w", i), nil))
	}
	inV2 := widgets
	inV2.Resource.Version = "v2"
	list := func(selector fields.Selector, wantObjects int, wantCalls, wantConverted int64) {
		t.Helper()
		found := must.Get(kind.List[*object](t.Context(), r.api, inV2, kind.Selector{Fields: selector}))
		if c, n := calls.Swap(0), converted.Swap(0); len(found) != wantObjects || c != wantCalls || n != wantConverted {
			t.Errorf("listed %d objects, with %d calls for %d", len(found), c, n)
		}
		for _, obj := range found {
			if obj.GetAPIVersion() != "example.com/v2" || obj.Object["alias"] != obj.GetName() || obj.Object["stray"] != nil {
				t.Fatalf("got %v", obj)
			}
		}
	}
	list(fields.OneTermEqualSelector("alias", "w7"), 1, 2, 300)
	list(nil, 300, 0, 0)
	r.must(r.createWidget("new", nil))
	list(nil, 301, 1, 1)
}
