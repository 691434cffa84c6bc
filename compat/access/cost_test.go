package access

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/compat/harness"
)

const (
	costClients = 8
	costObjects = 400

	pods    = "/api/v1/namespaces/default/pods"
	leases  = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
	applied = "application/apply-patch+yaml"
)

// A phase is one sort of request, sent once or more for each object.
type phase struct {
	name, method, contentType string
	rounds                    int
	request                   func(object, round int) (path string, body []byte)
}

func phases(b *testing.B) []phase {
	text, err := os.ReadFile("../yardstick/objects/pod.yaml")
	harness.Check(b, err)
	var template corev1.PodTemplateSpec
	harness.Check(b, yaml.Unmarshal(text, &template))
	templateJSON, err := yaml.YAMLToJSON(text)
	harness.Check(b, err)
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	return []phase{
		{"create", http.MethodPost, runtime.ContentTypeProtobuf, 1, func(i, _ int) (string, []byte) {
			pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
			pod.Name, pod.Labels["app"] = fmt.Sprint("p", i), fmt.Sprint("a", i/30)
			return pods, []byte(runtime.EncodeOrDie(encoder, pod))
		}},
		{"status", http.MethodPatch, "application/strategic-merge-patch+json", 1, func(i, _ int) (string, []byte) {
			return fmt.Sprint(pods, "/p", i, "/status"), []byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
		}},
		{"apply", http.MethodPatch, applied, 2, func(i, round int) (string, []byte) {
			return fmt.Sprint("/apis/apps/v1/namespaces/default/deployments/d", i, "?fieldManager=m"), fmt.Appendf(nil,
				`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d%d"},
				"spec": {"replicas": %d, "selector": {"matchLabels": {"tier": "frontend"}}, "template": %s}}`, i, round, templateJSON)
		}},
		{"lease", http.MethodPatch, applied, 3, func(i, round int) (string, []byte) {
			return fmt.Sprint(leases, "/l", i, "?fieldManager=m"), fmt.Appendf(nil,
				`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l%d"}, "spec": {"holderIdentity": "h%d"}}`, i, round)
		}},
		{"get", http.MethodGet, "", 8, func(i, _ int) (string, []byte) { return fmt.Sprint(pods, "/p", i), nil }},
		{"select", http.MethodGet, "", 1, func(i, _ int) (string, []byte) { return fmt.Sprint(pods, "?labelSelector=app%3Da", i/30), nil }},
	}
}

// BenchmarkServiceAccount reports Keelson's CPU time over the references' for a client that,
// unlike an administrator, passes through token checks, RBAC and flow control. It needs Linux.
func BenchmarkServiceAccount(b *testing.B) {
	load, etcd := phases(b), harness.StartEtcd(b)
	reference := harness.StartAPIServer(b, []string{harness.Reference(b, "kube-apiserver")}, etcd.URL)
	theirs := costs(b, load, reference, etcd.Process)
	reference.Kill()
	etcd.Kill()
	for i, ours := range costs(b, load, harness.StartKeelson(b)) {
		b.ReportMetric(ours/theirs[i], load[i].name+"-ratio")
		b.Logf("%s: %.0f µs, against %.0f", load[i].name, ours, theirs[i])
	}
}

// costs returns the microseconds of CPU that a request of each phase takes.
func costs(b *testing.B, load []phase, plane *harness.Plane, store ...*harness.Process) (each []float64) {
	plane.Kubectl("create", "serviceaccount", "default")
	plane.Kubectl("create", "role", "worker", "--verb=*", "--resource=pods,pods/status,deployments,leases")
	plane.Kubectl("create", "rolebinding", "worker", "--role=worker", "--serviceaccount=default:default")
	config := rest.AnonymousClientConfig(plane.Config)
	config.BearerToken, config.DisableCompression = strings.TrimSpace(plane.Kubectl("create", "token", "default")), true
	client, err := rest.HTTPClientFor(config)
	harness.Check(b, err)
	servers := append(store, plane.Process)
	for _, p := range load {
		before := cpuSeconds(b, servers)
		var clients sync.WaitGroup
		failures := make([]error, costClients)
		for c := range costClients {
			clients.Go(func() {
				for n := c; n < p.rounds*costObjects && failures[c] == nil; n += costClients {
					failures[c] = p.send(client, config.Host, n%costObjects, n/costObjects)
				}
			})
		}
		clients.Wait()
		harness.Check(b, errors.Join(failures...))
		each = append(each, 1e6*(cpuSeconds(b, servers)-before)/float64(p.rounds*costObjects))
	}
	return each
}

func (p phase) send(client *http.Client, host string, object, round int) error {
	path, body := p.request(object, round)
	req, err := http.NewRequest(p.method, host+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {p.contentType}, "Accept": {runtime.ContentTypeProtobuf}}
	response, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %q", p.method, path, response.Status, answer)
	}
	return err
}

// cpuSeconds adds up the scheduler's nanoseconds for each thread: a process's own count moves only every 10 ms.
func cpuSeconds(b *testing.B, processes []*harness.Process) (total float64) {
	for _, p := range processes {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
		if len(threads) == 0 {
			b.Fatalf("process %d has no scheduler statistics: %v", p.PID(), err)
		}
		for _, thread := range threads {
			text, err := os.ReadFile(thread)
			harness.Check(b, err)
			var nanoseconds float64
			_, err = fmt.Sscan(string(text), &nanoseconds)
			harness.Check(b, err)
			total += nanoseconds / 1e9
		}
	}
	return total
}
