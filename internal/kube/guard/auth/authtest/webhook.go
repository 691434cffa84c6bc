package authtest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startWebhook serves admission reviews, and returns the variables ${webhook} and ${ca} that lead to it.
//
//	/echo     allows, and warns of what it was sent
//	/caller   allows, and warns of the credential that it was shown
//	/deny     refuses
//	/sidecar  adds a container to a Pod
//	others    fail
func startWebhook(t *testing.T) map[string]string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		asked := review.Request
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: asked.UID, Allowed: true}
		switch response := review.Response; req.URL.Path {
		case "/echo":
			response.Warnings = []string{fmt.Sprintf("%s %s/%s %s as %s from %s: name=%s dryRun=%t object=%s old=%s options=%s",
				asked.Operation, asked.Resource.Resource, asked.SubResource, asked.Kind.Kind, asked.RequestKind.Version, asked.UserInfo.Username,
				asked.Name, *asked.DryRun, kindOf(asked.Object.Raw), kindOf(asked.OldObject.Raw), kindOf(asked.Options.Raw))}
		case "/caller":
			response.Warnings = []string{"called with " + req.Header.Get("Authorization")}
		case "/deny":
			response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusConflict, Message: "not today"}
		case "/sidecar":
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			response.Patch = []byte(`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "sidecar", "image": "proxy:1"}}]`)
		default:
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that breaks off.
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return map[string]string{"webhook": server.URL, "ca": base64.StdEncoding.EncodeToString(ca)}
}

func kindOf(raw []byte) string {
	var typ metav1.TypeMeta
	if json.Unmarshal(raw, &typ) != nil {
		return "none"
	}
	return typ.APIVersion + "/" + typ.Kind
}
