package crdtest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// startWebhook serves conversions, and returns the clientConfig that reaches it.
func startWebhook(t *testing.T) string {
	server := httptest.NewTLSServer(http.HandlerFunc(convert))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf("{url: %q, caBundle: %q}", server.URL, base64.StdEncoding.EncodeToString(ca))
}

// convert moves a value between the fields "v1" and "v2", each named for its version.
// On the value "stray" it adds a field for the server to prune, and on "refuse" it fails.
func convert(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []*unstructured.Unstructured
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request, result := review.Request, map[string]string{"status": "Success"}
	_, to, _ := strings.Cut(request.DesiredAPIVersion, "/")
	for _, obj := range request.Objects {
		value := obj.Object[obj.GroupVersionKind().Version]
		if value == "refuse" {
			result = map[string]string{"status": "Failure", "message": "refused"}
		}
		delete(obj.Object, obj.GroupVersionKind().Version)
		if obj.Object[to] = value; value == "stray" {
			obj.Object["stray"] = true
		}
		obj.SetAPIVersion(request.DesiredAPIVersion)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{ // A failed write shows as the server's error.
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"response": map[string]any{"uid": request.UID, "convertedObjects": request.Objects, "result": result},
	})
}
