package harness

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A Plane is a running control plane, Keelson or the reference, as its administrator sees it.
type Plane struct {
	// Process is the API server.
	*Process
	// Dir is the data directory. It holds pki/ca.crt, pki/ca.key and pki/sa.key.
	Dir        string
	Kubeconfig string
	// Config has no client-side rate limit.
	Config *rest.Config

	t    testing.TB
	home string
	argv []string
}

// StartKeelson runs `keelson up` with extra flags, and waits until it is ready.
// Like the reference it has no controllers, unless a flag asks for them.
func StartKeelson(t testing.TB, flags ...string) *Plane {
	t.Helper()
	p := newPlane(t)
	p.argv = slices.Concat([]string{Keelson(t), "up", "--controllers=none", "--data-dir", p.Dir, "--listen", must.FreeAddresses(t, 1)[0]}, flags)
	p.boot()
	return p
}

// StartReference runs kube-apiserver on an etcd of its own, set up as `keelson up` is, with extra flags.
func StartReference(t testing.TB, flags ...string) *Plane {
	t.Helper()
	return StartAPIServer(t, []string{Reference(t, "kube-apiserver")}, StartEtcd(t, "--unsafe-no-fsync").URL, flags...)
}

// StartAPIServer runs a command that takes kube-apiserver's flags, on the store at storeURL.
func StartAPIServer(t testing.TB, command []string, storeURL string, flags ...string) *Plane {
	t.Helper()
	p := newPlane(t)
	address := must.FreeAddresses(t, 1)[0]
	host, port, _ := net.SplitHostPort(address)
	p.writeCredentials(host, address)
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--authorization-") }) {
		flags = append([]string{"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction"}, flags...)
	}
	p.argv = slices.Concat(command, []string{
		"--etcd-servers=" + storeURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // The others refuse a loopback address.
		"--service-cluster-ip-range=10.96.0.0/12",
		"--allow-privileged",
		"--client-ca-file=" + p.pki("ca.crt"),
		"--tls-cert-file=" + p.pki("server.crt"), "--tls-private-key-file=" + p.pki("server.key"),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + p.pki("sa.key"), "--service-account-signing-key-file=" + p.pki("sa.key"),
	}, flags)
	p.boot()
	return p
}

func newPlane(t testing.TB) *Plane {
	dir := t.TempDir()
	return &Plane{t: t, Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), home: t.TempDir()}
}

func (p *Plane) pki(file string) string { return filepath.Join(p.Dir, "pki", file) }

func (p *Plane) writeCredentials(host, address string) {
	t := p.t
	Check(t, durable.MkdirAll(p.pki("")))
	authority := Must(pki.OpenAuthority(p.pki("ca.crt"), p.pki("ca.key")))(t)
	Must(pki.OpenKey(p.pki("sa.key")))(t)
	server := Must(authority.IssueServer(host))(t)
	Check(t, os.WriteFile(p.pki("server.crt"), server.Cert, 0o600))
	Check(t, os.WriteFile(p.pki("server.key"), server.Key, 0o600))
	admin := Must(authority.IssueClient("keelson-admin", "system:masters"))(t)
	Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: "https://" + address, CertificateAuthorityData: authority.CertPEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, p.Kubeconfig))
}

// Launch starts the API server again after Kill, and doesn't wait for it.
func (p *Plane) Launch() { p.Process = Start(p.t, exec.Command(p.argv[0], p.argv[1:]...)) }

func (p *Plane) boot() {
	p.t.Helper()
	p.Launch()
	p.Await("the kubeconfig", func() error {
		_, err := os.Stat(p.Kubeconfig)
		return err
	})
	p.Config = Must(clientcmd.BuildConfigFromFlags("", p.Kubeconfig))(p.t)
	p.Config.QPS = -1
	client := Must(rest.HTTPClientFor(p.Config))(p.t)
	p.Await("/readyz", func() error { return probe(client, p.Config.Host+"/readyz") })
}

// In returns the same plane for use in a subtest, which is then the one that fails.
func (p *Plane) In(t testing.TB) *Plane {
	same := *p
	same.t = t
	return &same
}

// Restart kills the API server if it still runs, and starts it again on the same address and data.
func (p *Plane) Restart() {
	p.t.Helper()
	p.Kill()
	p.boot()
}

// Command prepares an installed client, such as "kubectl" or "helm3", that knows this plane and no other.
func (p *Plane) Command(program string, args ...string) *exec.Cmd {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), Reference(p.t, program), args...)
	cmd.Env = []string{"KUBECONFIG=" + p.Kubeconfig, "HOME=" + p.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// Kubectl runs kubectl and returns its standard output. It fails the test if kubectl fails.
func (p *Plane) Kubectl(args ...string) string {
	p.t.Helper()
	return Run(p.t, p.Command("kubectl", args...))
}

// KubectlWith is Kubectl with text on standard input.
func (p *Plane) KubectlWith(input string, args ...string) string {
	p.t.Helper()
	cmd := p.Command("kubectl", args...)
	cmd.Stdin = strings.NewReader(input)
	return Run(p.t, cmd)
}

// An Etcd is one running member of the reference store.
type Etcd struct {
	*Process
	URL, Dir string
}

// StartEtcd runs etcd with extra flags, and waits until it is healthy.
func StartEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	addresses := must.FreeAddresses(t, 2)
	e := &Etcd{URL: "http://" + addresses[0], Dir: filepath.Join(t.TempDir(), "etcd")}
	peer := "http://" + addresses[1]
	e.Process = Start(t, exec.Command(Reference(t, "etcd"), slices.Concat([]string{
		"--data-dir=" + e.Dir, "--listen-client-urls=" + e.URL, "--advertise-client-urls=" + e.URL,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}, flags)...))
	e.Await("/health", func() error { return probe(&http.Client{Timeout: patience}, e.URL+"/health") })
	return e
}
