package auth_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func clientAs(admin *rest.Config, name string, groups ...string) *kubernetes.Clientset {
	config := rest.CopyConfig(admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	return kubernetes.NewForConfigOrDie(config)
}

// hook makes the creation of a core resource depend on a webhook.
func hook(t *testing.T, admin kubernetes.Interface, resource string, client registrationv1.WebhookClientConfig) {
	_, err := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: resource},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: resource + ".example.com", ClientConfig: client, TimeoutSeconds: new(int32(30)),
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}},
	}, metav1.CreateOptions{})
	must.Pass(t, err)
}

func serve(t *testing.T, handler http.HandlerFunc) registrationv1.WebhookClientConfig {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
}

func TestConcurrentWritesFillAQuotaExactly(t *testing.T) {
	const room, writers = 25, 100
	core := kubernetes.NewForConfigOrDie(servertest.Start(t)).CoreV1()
	for name, limit := range map[string]int64{"loose": writers, "tight": room} {
		hard := corev1.ResourceList{"count/secrets": *resource.NewQuantity(limit, resource.DecimalSI)}
		_, err := core.ResourceQuotas("default").Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}, metav1.CreateOptions{})
		must.Pass(t, err)
		status := fmt.Appendf(nil, `{"status": {"hard": {"count/secrets": %d}, "used": {"count/secrets": 0}}}`, limit)
		_, err = core.ResourceQuotas("default").Patch(t.Context(), name, "application/merge-patch+json", status, metav1.PatchOptions{}, "status")
		must.Pass(t, err)
	}
	var all sync.WaitGroup
	var stored atomic.Int64
	for i := range writers {
		all.Go(func() {
			if i%5 == 0 { // Overtakes a charge, as another server would.
				label := fmt.Appendf(nil, `{"metadata": {"labels": {"writer": "%d"}}}`, i)
				if _, err := core.ResourceQuotas("default").Patch(t.Context(), "tight", "application/merge-patch+json", label, metav1.PatchOptions{}); err != nil {
					t.Error(err)
				}
			}
			_, err := core.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}}, metav1.CreateOptions{})
			if err == nil {
				stored.Add(1)
			} else if !strings.Contains(err.Error(), "exceeded quota: tight") {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if stored.Load() != room {
		t.Errorf("%d were stored, under a quota of %d", stored.Load(), room)
	}
}

func TestFloodDoesNotStarveTheSystem(t *testing.T) {
	config := servertest.Start(t, "--authorization-mode=AlwaysAllow", "--max-requests-inflight=12", "--max-mutating-requests-inflight=12")
	const seats, flood = 2, 40 // 20 of 245 shares.
	var held atomic.Int64
	release := make(chan struct{})
	admin := clientAs(config, "")
	_, err := admin.FlowcontrolV1().PriorityLevelConfigurations().Patch(t.Context(), "global-default", "application/merge-patch+json",
		[]byte(`{"spec": {"limited": {"borrowingLimitPercent": 0}}}`), metav1.PatchOptions{})
	must.Pass(t, err)
	hook(t, admin, "configmaps", serve(t, func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(req.Body).Decode(&review) // The create fails if this does.
		held.Add(1)
		<-release
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	var flooding sync.WaitGroup
	defer flooding.Wait()
	defer close(release)
	flooder := clientAs(config, "flooder")
	for range flood {
		flooding.Go(func() {
			if _, err := flooder.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "x"}}, metav1.CreateOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, func() bool { return held.Load() >= seats })

	for namespace, client := range map[string]kubernetes.Interface{
		metav1.NamespaceSystem:    clientAs(config, "system:kube-scheduler"),
		corev1.NamespaceNodeLease: clientAs(config, "system:node:n1", "system:nodes"),
	} {
		_, err := client.CoordinationV1().Leases(namespace).Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}, metav1.CreateOptions{})
		must.Pass(t, err)
	}
	if held.Load() != seats {
		t.Errorf("the flood took %d seats, want %d", held.Load(), seats)
	}
	for _, series := range []string{
		fmt.Sprint(`nominal_limit_seats{priority_level="global-default"} `, seats),
		fmt.Sprint(`current_executing_requests{flow_schema="global-default",priority_level="global-default"} `, seats),
		fmt.Sprint(`current_inqueue_requests{flow_schema="global-default",priority_level="global-default"} `, flood-seats),
		`dispatched_requests_total{flow_schema="system-leader-election",priority_level="leader-election"} 1`,
	} {
		eventually(t, func() bool {
			text, err := admin.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			return err == nil && strings.Contains(string(text), "apiserver_flowcontrol_"+series+"\n")
		})
	}
}

func TestFailingWebhookIsBoundedAndNamed(t *testing.T) {
	admin := kubernetes.NewForConfigOrDie(servertest.Start(t))
	hook(t, admin, "secrets", registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: "gone", Name: "guard"}})
	_, err := admin.CoreV1().Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	if text := fmt.Sprint(err); !apierrors.IsInternalError(err) || !strings.Contains(text, `webhook "secrets.example.com"`) ||
		!strings.HasSuffix(text, `(ValidatingWebhookConfiguration "secrets", Service gone/guard)`) {
		t.Errorf("got %v", err)
	}

	hook(t, admin, "configmaps", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for endless := strings.Repeat(" ", 1<<16); ; {
			if _, err := io.WriteString(w, endless); err != nil {
				return
			}
		}
	}))
	_, err = admin.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	if !strings.Contains(fmt.Sprint(err), "larger than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestEventStormIsLimitedInItsNamespace(t *testing.T) {
	core := clientAs(servertest.Start(t, newSite(t).Flags(t, "flags")...), "").CoreV1()
	emit := func(namespace string) error {
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{GenerateName: "e"}, InvolvedObject: corev1.ObjectReference{Namespace: namespace}}
		_, err := core.Events(namespace).Create(t.Context(), event, metav1.CreateOptions{})
		return err
	}
	eventually(t, func() bool {
		err := emit("default")
		return apierrors.IsTooManyRequests(err) && strings.HasSuffix(err.Error(), "limit reached on type Namespace for key default")
	})
	must.Pass(t, emit("kube-public"))
}
