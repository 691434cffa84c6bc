package apiserver

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// storeCommand returns the command of a backend: "etcd" or "keelson".
func storeCommand(t *testing.T, backend string) []string {
	if backend == "etcd" {
		return []string{harness.Reference(t, "etcd")}
	}
	return []string{harness.Keelson(t), "store"}
}

func onEachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	for _, backend := range []string{"etcd", "keelson"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

// A member is one process of a store.
type member struct {
	*harness.Process
	url, dir string
	// identity holds the flags that a restore needs too.
	identity, argv []string
}

// storeHost gives each test a loopback address of its own, so that no other takes a member's port while it is down.
func storeHost(t *testing.T) string {
	sum := sha256.Sum256([]byte(t.Name()))
	return fmt.Sprintf("127.%d.%d.1", sum[0]|1, sum[1])
}

// startStore doesn't wait for the members, since API servers do.
func startStore(t *testing.T, backend, scheme string, size int, flags ...string) []*member {
	addresses := must.FreeAddresses(t, 2*size)
	for i := range addresses {
		addresses[i] = strings.Replace(addresses[i], "127.0.0.1", storeHost(t), 1)
	}
	var peers []string
	for i := range size {
		peers = append(peers, fmt.Sprintf("m%d=http://%s", i, addresses[size+i]))
	}
	members := make([]*member, size)
	for i := range members {
		m := &member{url: scheme + "://" + addresses[i], dir: filepath.Join(t.TempDir(), "data")}
		name, peer, _ := strings.Cut(peers[i], "=")
		m.identity = []string{"--name=" + name, "--data-dir=" + m.dir, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=" + strings.Join(peers, ",")}
		m.argv = slices.Concat(storeCommand(t, backend), m.identity, flags,
			[]string{"--listen-client-urls=" + m.url, "--advertise-client-urls=" + m.url, "--listen-peer-urls=" + peer})
		m.start(t)
		members[i] = m
	}
	return members
}

func (m *member) start(t *testing.T) {
	m.Process = harness.Start(t, exec.Command(m.argv[0], m.argv[1:]...))
}

func (m *member) etcdctl(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Run(t, exec.Command(harness.Reference(t, "etcdctl"), append([]string{"--endpoints=" + m.url, "--command-timeout=1m"}, args...)...))
}

// storeTLS is the files for mutual TLS between a store and the user "apiserver".
type storeTLS struct{ ca, cert, key, clientCert, clientKey string }

func newStoreTLS(t *testing.T) storeTLS {
	authority := harness.Must(pki.NewAuthority(harness.Must(pki.NewKey())(t)))(t)
	serving, client := harness.Must(authority.IssueServer(storeHost(t)))(t), harness.Must(authority.IssueClient("apiserver"))(t)
	return storeTLS{writeFile(t, authority.CertPEM()), writeFile(t, serving.Cert), writeFile(t, serving.Key), writeFile(t, client.Cert), writeFile(t, client.Key)}
}

func (s storeTLS) storeFlags() []string {
	return []string{"--client-cert-auth", "--trusted-ca-file=" + s.ca, "--cert-file=" + s.cert, "--key-file=" + s.key}
}

func (s storeTLS) serverFlags() []string {
	return []string{"--etcd-cafile=" + s.ca, "--etcd-certfile=" + s.clientCert, "--etcd-keyfile=" + s.clientKey}
}

// A server is an API server with a client.
type server struct {
	*harness.Plane
	*kubernetes.Clientset
}

func startKeelson(t *testing.T, storeURL string, flags ...string) server {
	t.Helper()
	return connect(t, harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, storeURL, flags...))
}

func connect(t *testing.T, plane *harness.Plane) server {
	plane.Config.WarningHandler = rest.NoWarnings{}
	return server{plane, harness.Must(kubernetes.NewForConfig(plane.Config))(t)}
}

func (s server) configMaps() typedcorev1.ConfigMapInterface {
	return s.CoreV1().ConfigMaps(metav1.NamespaceDefault)
}

func (s server) add(t *testing.T, name string) (*corev1.ConfigMap, error) {
	return s.configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
}

// names lists the ConfigMaps with a consistent read.
func (s server) names(t *testing.T) (names []string) {
	t.Helper()
	for _, c := range harness.Must(s.configMaps().List(t.Context(), metav1.ListOptions{}))(t).Items {
		names = append(names, c.Name)
	}
	return names
}

func (s server) get(t *testing.T, path string) (string, error) {
	body, err := s.RESTClient().Get().RequestURI(path).DoRaw(t.Context())
	return string(body), err
}

func (s server) awaitReady(t *testing.T) {
	t.Helper()
	s.Await("readiness", func() error {
		_, err := s.get(t, "/readyz")
		return err
	})
}
