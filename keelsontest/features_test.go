package keelsontest_test

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/keelsontest"
)

func core(config *rest.Config, resource, namespace string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(namespace)
}

func create(config *rest.Config, resource, fields string) error {
	var object unstructured.Unstructured
	if err := json.Unmarshal([]byte(`{"apiVersion": "v1", `+fields+"}"), &object); err != nil {
		return err
	}
	_, err := core(config, resource, "default").Create(context.Background(), &object, metav1.CreateOptions{})
	return err
}

func createMap(config *rest.Config, name string) error {
	return create(config, "configmaps", `"kind": "ConfigMap", "metadata": {"name": "`+name+`"}`)
}

func TestFaults(t *testing.T) {
	t.Parallel()
	ctx, config := context.Background(), keelsontest.Start(t)
	maps := core(config, "configmaps", "default")

	keelsontest.Inject(t, config, keelsontest.Fault{Verb: "create", Resource: "configmaps", Status: http.StatusServiceUnavailable, Times: 2})
	if _, err := maps.List(ctx, metav1.ListOptions{}); err != nil {
		t.Errorf("another verb gave %v", err)
	}
	for i, fails := range []bool{true, true, false} {
		if err := createMap(config, "a"); apierrors.IsServiceUnavailable(err) != fails || !fails && err != nil {
			t.Errorf("create %d gave %v", i, err)
		}
	}

	keelsontest.Inject(t, config, keelsontest.Fault{Name: "a", Delay: time.Hour})
	impatient, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := maps.Get(impatient, "a", metav1.GetOptions{}); impatient.Err() == nil {
		t.Errorf("a delayed request gave %v", err)
	}
	keelsontest.ClearFaults(t, config)

	for name, c := range map[string]struct {
		end     func(testing.TB, *rest.Config)
		expired bool
	}{"expiry": {keelsontest.ExpireWatches, true}, "a restart": {keelsontest.Restart, false}} {
		watch, err := maps.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=none"})
		if err != nil {
			t.Fatal(err)
		}
		c.end(t, config)
		if event, open := <-watch.ResultChan(); c.expired != (open && apierrors.IsResourceExpired(apierrors.FromObject(event.Object))) {
			t.Errorf("after %s the watch gave %v", name, event)
		}
		watch.Stop()
		if _, err := maps.Get(ctx, "a", metav1.GetOptions{}); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}

func TestAFailedTestExplainsItself(t *testing.T) {
	t.Parallel()
	s := &standIn{}
	config := keelsontest.Start(s)
	stranger := rest.CopyConfig(config)
	stranger.Impersonate.UserName = "mallory"
	_ = createMap(stranger, "a")
	_ = createMap(config, "Bad_Name")
	_ = create(config, "secrets", `"kind": "Secret", "metadata": {"name": "s"}, "data": {"hush hush": "aHVzaA=="}, "type": 7`)
	_, _ = core(config, "pods", "default").Get(context.Background(), "only-asking", metav1.GetOptions{})
	_ = create(config, "events", `"kind": "Event", "metadata": {"name": "e"}, "type": "Warning", "reason": "Stuck", "involvedObject": {"kind": "Pod", "name": "p", "namespace": "default"}`)
	s.failed = true
	s.end()
	for text, wanted := range map[string]bool{
		"user=mallory verb=create object=configmaps namespace=default code=403": true,
		"object=configmaps/Bad_Name": true,
		"RFC 1123":                   true,
		"object=secrets":             true,
		"object=Pod/p namespace=default reason=Stuck": true,
		"hush": false, "aHVzaA": false, "only-asking": false,
	} {
		if strings.Contains(s.output.String(), text) != wanted {
			t.Errorf("%q should be there: %v\n%s", text, wanted, &s.output)
		}
	}
}

func TestCopiesOfAPreparedPlaneAreIndependent(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "saved")
	if err := keelsontest.Prepare(saved, keelsontest.WithManifests("testdata/app", "testdata/crds")); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		config := keelsontest.Start(t, keelsontest.WithSaved(saved))
		if _, err := core(config, "namespaces", "").Get(context.Background(), "shop", metav1.GetOptions{}); err != nil {
			t.Error(err)
		}
		if err := createMap(config, "mine"); err != nil {
			t.Error(err)
		}
	}
}

func TestKubebuildersWebhookFolder(t *testing.T) {
	t.Parallel()
	refuse := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(req.Body).Decode(&review) // Without a UID the answer is refused.
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "status": {"message": "no at %s"}}}`,
			review.Request.UID, req.URL.Path)
	})
	config := keelsontest.Start(t, keelsontest.WithWebhooks(refuse, "testdata/kubebuilder"))
	if err := createMap(config, "a"); err == nil || !strings.Contains(err.Error(), "no at /validate") {
		t.Errorf("got %v", err)
	}
}

func TestTheKeyIsOneThatJavaReads(t *testing.T) {
	t.Parallel()
	config := keelsontest.Start(t)
	pair, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if _, isRSA := pair.PrivateKey.(*rsa.PrivateKey); !isRSA {
		t.Errorf("the key is a %T: %v", pair.PrivateKey, err)
	}
}
