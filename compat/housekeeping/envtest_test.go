package housekeeping

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
)

// keelsonAssets follows the line that `keelson envtest` prints, as a user's shell would.
func keelsonAssets(t testing.TB) string {
	return harness.Run(t, exec.Command("sh", "-c", `eval "$("$0" envtest "$1")" && printf %s "$KUBEBUILDER_ASSETS"`,
		harness.Keelson(t), filepath.Join(t.TempDir(), "it's new")))
}

// newEnvironment is patient, because a loaded machine mustn't fail a test.
func newEnvironment() *envtest.Environment {
	return &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: 3 * time.Minute}
}

func TestEnvtest(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", keelsonAssets(t))
	t.Setenv("KEELSON_CONTROLLERS", "all")
	env := newEnvironment()
	env.CRDDirectoryPaths = []string{"testdata/envtest.yaml"}
	env.WebhookInstallOptions = envtest.WebhookInstallOptions{Paths: env.CRDDirectoryPaths, IgnoreSchemeConvertible: true}
	t.Cleanup(func() { harness.Must(0, env.Stop())(t) })
	config := harness.Must(env.Start())(t)
	serveWebhooks(t, env.WebhookInstallOptions)

	widgets := schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "widgets"}
	housetest.Play(t, config, "shop", `
		create namespaces/shop
		create widgets/w
		want widgets/w {admitted: true}`)
	converted := harness.Must(dynamic.NewForConfigOrDie(config).Resource(widgets).Namespace("shop").Get(t.Context(), "w", metav1.GetOptions{}))(t)
	if converted.Object["convertedTo"] != "example.com/v2" {
		t.Errorf("in v2 the widget is %v", converted.Object)
	}

	user := harness.Must(env.AddUser(envtest.User{Name: "visitor", Groups: []string{"guests"}}, nil))(t)
	_, err := dynamic.NewForConfigOrDie(user.Config()).Resource(widgets).List(t.Context(), metav1.ListOptions{})
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `User "visitor"`) {
		t.Errorf("a user without roles gets %v", err)
	}

	housetest.Play(t, config, "shop", "delete namespaces/shop\ngone namespaces/shop")
}

func serveWebhooks(t *testing.T, at envtest.WebhookInstallOptions) {
	server := webhook.NewServer(webhook.Options{Host: at.LocalServingHost, Port: at.LocalServingPort, CertDir: at.LocalServingCertDir})
	server.Register("/mutate", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", webhook.JSONPatchOp{Operation: "add", Path: "/admitted", Value: true})
	})})
	server.Register("/convert", http.HandlerFunc(convert))
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		if err := server.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	harness.Eventually(t, "the webhooks", func() error { return server.StartedChecker()(nil) })
}

func convert(w http.ResponseWriter, req *http.Request) {
	var review apiextv1.ConversionReview
	err := json.NewDecoder(req.Body).Decode(&review)
	review.Response = &apiextv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		var obj unstructured.Unstructured
		err = errors.Join(err, obj.UnmarshalJSON(raw.Raw))
		obj.Object["apiVersion"], obj.Object["convertedTo"] = review.Request.DesiredAPIVersion, review.Request.DesiredAPIVersion
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: &obj})
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(review) // The caller reports a cut answer.
}

func TestSixteenEnvtestsAtOnce(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", keelsonAssets(t))
	var starting sync.WaitGroup
	defer starting.Wait()
	for range 16 {
		env := newEnvironment()
		t.Cleanup(func() { harness.Must(0, env.Stop())(t) })
		starting.Go(func() {
			if _, err := env.Start(); err != nil {
				t.Error(err)
			}
		})
	}
}

// BenchmarkEnvtest reports how long envtest's Start and Stop take.
func BenchmarkEnvtest(b *testing.B) {
	for _, plane := range []struct{ name, assets string }{
		{"reference", filepath.Dir(harness.Reference(b, "kube-apiserver"))},
		{"keelson", keelsonAssets(b)},
	} {
		b.Run(plane.name, func(b *testing.B) {
			b.Setenv("KUBEBUILDER_ASSETS", plane.assets)
			var starting, stopping time.Duration
			for b.Loop() {
				env, began := newEnvironment(), time.Now()
				_, err := env.Start()
				started := time.Now()
				if err := errors.Join(err, env.Stop()); err != nil {
					b.Fatal(err)
				}
				starting, stopping = starting+started.Sub(began), stopping+time.Since(started)
			}
			b.ReportMetric(starting.Seconds()/float64(b.N), "start-s")
			b.ReportMetric(stopping.Seconds()/float64(b.N), "stop-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestEnvtestWithSimulation(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", keelsonAssets(t))
	t.Setenv("KEELSON_SIMULATE", "true")
	env := newEnvironment()
	t.Cleanup(func() { harness.Must(0, env.Stop())(t) })
	housetest.Play(t, harness.Must(env.Start())(t), "default", `
		create deployments/d {spec: {selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, spec: {containers: [{name: c, image: i}]}}}}
		want deployments/d {status: {availableReplicas: 1}}
		delete deployments/d
		count pods?app=d 0`)
}
