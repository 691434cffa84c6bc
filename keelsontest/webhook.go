package keelsontest

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serveWebhooks serves handler until the test ends, and points the manifests' webhooks at it.
func serveWebhooks(t testing.TB, handler http.Handler, manifests []manifest) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, m := range manifests {
		for _, hook := range webhooksOf(m) {
			client := child(hook, "clientConfig")
			if service := child(client, "service"); service != nil {
				path, _ := service["path"].(string)
				delete(client, "service")
				client["url"], client["caBundle"] = server.URL+path, bundle
			}
		}
	}
}

func webhooksOf(m manifest) (hooks []map[string]any) {
	if m.isCRD() {
		return append(hooks, child(m.Object, "spec", "conversion", "webhook"))
	}
	if m.isWebhookConfiguration() {
		listed, _ := m.Object["webhooks"].([]any)
		for _, item := range listed {
			hook, _ := item.(map[string]any)
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// child returns the object at a path, or nil. What has another shape is left for the plane to refuse.
func child(object map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	found, _ := value.(map[string]any)
	return found
}
