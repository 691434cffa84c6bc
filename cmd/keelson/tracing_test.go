package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	admissionv1 "k8s.io/api/admission/v1"
	hooksv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A collector keeps a line for each span: its trace, its service and its name.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	lines strings.Builder
}

func (c *collector) Export(_ context.Context, req *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, source := range req.ResourceSpans {
		for _, scope := range source.ScopeSpans {
			for _, span := range scope.Spans {
				fmt.Fprintf(&c.lines, "%x %s: %s\n", span.TraceId, source.Resource.Attributes[0].Value.GetStringValue(), span.Name)
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) spans() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lines.String()
}

func startCollector(t *testing.T) (c *collector, address string) {
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
	c = &collector{}
	server, listener := grpc.NewServer(), must.Get(net.Listen("tcp", anyPort))
	collectorpb.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c, listener.Addr().String()
}

// startAPIServer knows the tokens "admin", of system:masters, and "guest". It returns admin's kubeconfig.
func startAPIServer(t *testing.T, store, collector string) (server process, kubeconfig string) {
	dir, address := t.TempDir(), must.FreeAddresses(t, 1)[0]
	write := func(name, text string) string {
		must.Do(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	key := filepath.Join(dir, "sa.key")
	must.Get(pki.OpenKey(key))
	server = background(t, "apiserver", "--etcd-servers", store, "--cert-dir", dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", strings.TrimPrefix(address, "127.0.0.1:"),
		"--service-account-issuer=https://test", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--token-auth-file", write("tokens.csv", "admin,admin,1,system:masters\nguest,guest,2\n"),
		"--tracing-config-file", write("tracing.yaml", "{apiVersion: apiserver.config.k8s.io/v1, kind: TracingConfiguration, endpoint: '"+collector+"'}"))
	awaitText(t, server.log, `"msg":"the API server is ready"`)
	return server, write("kubeconfig", `{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: admin}}],
  clusters: [{name: a, cluster: {server: "https://`+address+`", certificate-authority: apiserver.crt}}]}`)
}

// slowAndBrokenWebhooks are called side by side for each new ConfigMap.
func slowAndBrokenWebhooks(t *testing.T) *hooksv1.ValidatingWebhookConfiguration {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if req.URL.Path == "/broken" || json.NewDecoder(req.Body).Decode(&review) != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		time.Sleep(600 * time.Millisecond)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	configuration := &hooksv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "both"}}
	for _, name := range []string{"slow", "broken"} {
		configuration.Webhooks = append(configuration.Webhooks, hooksv1.ValidatingWebhook{
			Name: name + ".example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(hooksv1.SideEffectClassNone), FailurePolicy: new(hooksv1.Ignore),
			ClientConfig: hooksv1.WebhookClientConfig{
				URL: new(server.URL + "/" + name), CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []hooksv1.RuleWithOperations{{
				Operations: []hooksv1.OperationType{hooksv1.Create},
				Rule:       hooksv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		})
	}
	return configuration
}

func TestASlowRequestIsFollowedIntoTheStore(t *testing.T) {
	const adminsTrace, guestsTrace = "0123456789abcdef0123456789abcdef", "fedcba9876543210fedcba9876543210"
	collected, address := startCollector(t)
	members, urls := startMembers(t, []string{"only"},
		"--enable-distributed-tracing", "--distributed-tracing-address", address, "--warning-unary-request-duration=1ns")
	server, kubeconfig := startAPIServer(t, urls[0], address)
	config := must.Get(clientcmd.BuildConfigFromFlags("", kubeconfig))
	admin := must.Get(kubernetes.NewForConfig(config))
	config.BearerToken = "guest"
	guest := must.Get(kubernetes.NewForConfig(config))
	must.Get(admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), slowAndBrokenWebhooks(t), metav1.CreateOptions{}))

	must.Do(guest.RESTClient().Get().AbsPath("/version").SetHeader("traceparent", "00-"+guestsTrace+"-0123456789abcdef-01").Do(t.Context()).Error())
	must.Do(admin.CoreV1().RESTClient().Post().Namespace("default").Resource("configmaps").SetHeader("Content-Type", "application/json").
		Body([]byte(`{"metadata":{"name":"a"}}`)).SetHeader("traceparent", "00-"+adminsTrace+"-0123456789abcdef-01").Do(t.Context()).Error())

	var want []string
	for _, span := range []string{
		"apiserver: POST configmaps", "apiserver: authentication", "apiserver: webhook slow.example.com", "apiserver: webhook broken.example.com",
		"apiserver: reaching the store", "apiserver: waiting for Raft", "apiserver: apply", "etcd: etcdserverpb.KV/Txn", "etcd: apply",
	} {
		want = append(want, adminsTrace+" "+span+"\n")
	}
	awaitText(t, collected.spans, want...)
	for line := range strings.Lines(collected.spans()) {
		if !strings.HasPrefix(line, adminsTrace) {
			t.Errorf("with no sampling rate, only the administrator can ask for a trace, but this was sent: %s", line)
		}
	}
	awaitText(t, server.log, `"verb":"create","object":"/api/v1/namespaces/default/configmaps/`, `","result":"201","user":"admin"`, `"webhook_slow.example.com":`)
	awaitText(t, members[0].log, `"msg":"slow request"`, `"object":"/registry/`)
	awaitText(t, status(t, "--kubeconfig", kubeconfig), "\nonly ", "create /api/v1/namespaces/default/configmaps", `Problem: webhook "broken.example.com" is failing`)
}

func TestHashingAPasswordIsNotBlamedOnRaft(t *testing.T) {
	t.Parallel()
	members, urls := startMembers(t, []string{"only"}, "--warning-unary-request-duration=1ns")
	client := must.Get(clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop()}))
	defer func() { _ = client.Close() }()
	must.Get(client.UserAdd(t.Context(), "ann", "secret"))
	awaitText(t, members[0].log, `"hashing_a_password":`)
}
