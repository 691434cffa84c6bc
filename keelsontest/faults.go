package keelsontest

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// A Fault delays or fails the requests that match it. An empty field matches any.
type Fault struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string `json:"verb"`
	// Resource is written as "pods", "deployments.apps" or "pods/status".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	User      string `json:"user"`

	// Status is the answer, from 400 to 599. Without one, the request is served after the delay.
	Status int           `json:"status"`
	Delay  time.Duration `json:"-"`
	// Times is how many requests the fault is for. 0 is all, until [ClearFaults].
	Times int `json:"times"`
}

// Inject puts a fault in force on the plane that config leads to.
func Inject(t testing.TB, config *rest.Config, fault Fault) {
	t.Helper()
	body, _ := json.Marshal(struct { // Strings and numbers always encode.
		Fault
		Delay string `json:"delay"`
	}{fault, fault.Delay.String()})
	control(t, config, http.MethodPost, "faults", body)
}

// ClearFaults takes back all that [Inject] did.
func ClearFaults(t testing.TB, config *rest.Config) {
	t.Helper()
	control(t, config, http.MethodDelete, "faults", nil)
}

// ExpireWatches ends the open watches with 410 Gone, so that their clients list again.
func ExpireWatches(t testing.TB, config *rest.Config) {
	t.Helper()
	control(t, config, http.MethodPost, "expire-watches", nil)
}

// Restart replaces the API server, which drops its connections. The address and the data stay.
func Restart(t testing.TB, config *rest.Config) {
	t.Helper()
	control(t, config, http.MethodPost, "restart", nil)
}

func control(t testing.TB, config *rest.Config, method, what string, body []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err == nil {
		err = client.Verb(method).AbsPath("keelson", what).Body(body).Do(ctx).Error()
	}
	if err != nil {
		t.Fatalf("keelsontest: %v", err)
	}
}
