package keelsontest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/keelsontest"
)

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func ExampleStart() {
	t := &standIn{} // In a test, this is its *testing.T.
	defer t.end()

	config := keelsontest.Start(t, keelsontest.WithCRDs("testdata/crds"), keelsontest.WithManifests("testdata/app"))

	widget, err := dynamic.NewForConfigOrDie(config).Resource(widgets).Namespace("shop").Get(context.Background(), "first", metav1.GetOptions{})
	if err != nil {
		t.Fatalf("get the widget: %v", err)
	}
	fmt.Println(widget.Object["colour"])
	// Output: blue
}

func ExampleWithWebhooks() {
	t := &standIn{} // In a test, this is its *testing.T.
	defer t.end()

	mux := http.NewServeMux()
	mux.HandleFunc("/validate", func(w http.ResponseWriter, req *http.Request) {
		var review struct{ Request struct{ UID string } }
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": {"uid": %q, "allowed": false, "status": {"message": "widgets are for ever"}}}`, review.Request.UID)
	})
	config := keelsontest.Start(t,
		keelsontest.WithManifests("testdata/crds", "testdata/app", "testdata/webhook.yaml"),
		keelsontest.WithWebhooks(mux))

	err := dynamic.NewForConfigOrDie(config).Resource(widgets).Namespace("shop").Delete(context.Background(), "first", metav1.DeleteOptions{})
	fmt.Println(err)
	// Output: admission webhook "guard.example.com" denied the request: widgets are for ever
}
