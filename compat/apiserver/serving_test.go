package apiserver

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
)

func TestShutdownServesThroughItsDelayAndFinishesRequests(t *testing.T) {
	t.Parallel()
	store := startStore(t, "keelson", "http", 1)[0]
	observer := startKeelson(t, store.url)
	duties := []string{"--endpoint-reconciler-type=lease", "--advertise-address=192.0.2.1"}

	delayed := startKeelson(t, store.url, append(duties, "--shutdown-delay-duration=1h")...)
	w := delayed.watchFromNow(t)
	harness.Check(t, syscall.Kill(delayed.PID(), syscall.SIGTERM))
	delayed.Await("the withdrawal", func() error {
		if body := harness.Must(observer.get(t, "/api/v1/namespaces/default/endpoints/kubernetes"))(t); strings.Contains(body, "192.0.2.1") {
			return errors.New(body)
		}
		return nil
	})
	if body, _ := delayed.get(t, "/readyz"); !strings.Contains(body, "[-]shutdown failed") {
		t.Errorf("/readyz during the delay:\n%s", body)
	}
	harness.Must(delayed.get(t, "/livez"))(t)
	harness.Must(delayed.add(t, "during-the-delay"))(t)
	wantAdded(t, w, "during-the-delay")

	// A request is kept under way by holding back its body.
	draining := startKeelson(t, store.url, "--shutdown-send-retry-after", "--request-timeout=10m")
	client := harness.Must(rest.HTTPClientFor(draining.Config))(t)
	body, sender := io.Pipe()
	answered := make(chan error, 1)
	go func() {
		resp, err := client.Post(draining.Config.Host+"/api/v1/namespaces/default/configmaps", "application/json", body)
		if err == nil {
			err = resp.Body.Close()
		}
		answered <- err
	}()
	// More than a stream's window holds, so the handler is reading.
	harness.Must(sender.Write([]byte(strings.Repeat(" ", 2<<20))))(t)
	w = draining.watchFromNow(t)
	harness.Check(t, syscall.Kill(draining.PID(), syscall.SIGTERM))
	if event, open := <-w.ResultChan(); open {
		t.Errorf("the watch gave %v", event)
	}
	err := draining.RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(t.Context()).Error()
	if !apierrors.IsTooManyRequests(err) {
		t.Errorf("a new request during the drain: %v", err)
	}
	harness.Must(sender.Write([]byte(`{"metadata":{"name":"slow"}}`)))(t)
	harness.Check(t, sender.Close())
	harness.Check(t, <-answered)
	harness.Must(observer.configMaps().Get(t.Context(), "slow", metav1.GetOptions{}))(t)
}

func TestServingFlags(t *testing.T) {
	t.Parallel()
	s := startKeelson(t, startStore(t, "keelson", "http", 1)[0].url,
		"--runtime-config=batch/v1=false,apps/v1/daemonsets=false", "--feature-gates=APIServerIdentity=false,NodeSwap=true",
		"--service-cluster-ip-range=10.96.0.0/16,fd00::/108", "--kubernetes-service-node-port=30443", "--external-hostname=api.example.com:443",
		"--disable-http2-serving", "--strict-transport-security-directives=max-age=60,preload", `--cors-allowed-origins=//example\.com$`)
	for path, want := range map[string]string{
		"/api":                      `"api.example.com:443"`,
		"/apis/batch/v1/jobs":       "",
		"/apis/apps/v1/daemonsets":  "",
		"/apis/apps/v1/deployments": "DeploymentList",
		"/apis/networking.k8s.io/v1/servicecidrs/kubernetes": "fd00::/108",
		"/api/v1/namespaces/default/services/kubernetes":     "30443",
		"/apis/coordination.k8s.io/v1/leases":                `"items":[]`,
		"/api/v1/masterleases":                               "",
	} {
		if body, err := s.get(t, path); apierrors.IsNotFound(err) != (want == "") || !strings.Contains(body, want) {
			t.Errorf("%s: got %v %s, want %q", path, err, body, want)
		}
	}
	client := harness.Must(rest.HTTPClientFor(s.Config))(t)
	for origin, allowed := range map[string]string{"https://example.com": "https://example.com", "https://example.com.test": ""} {
		req := harness.Must(http.NewRequest(http.MethodGet, s.Config.Host+"/version", nil))(t)
		req.Header.Set("Origin", origin)
		resp := harness.Must(client.Do(req))(t)
		harness.Check(t, resp.Body.Close())
		if h := resp.Header; resp.ProtoMajor != 1 || h.Get("Access-Control-Allow-Origin") != allowed || h.Get("Strict-Transport-Security") != "max-age=60; preload" {
			t.Errorf("from %s: got %s %v", origin, resp.Proto, h)
		}
	}
}
