package server_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	konnectivity "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"

	"github.com/keelson/keelson/internal/etcdapi/daemon"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/proxy/egress"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

// A mockProxy leads to a cluster's mocks. While it is down, it hangs up on everyone.
type mockProxy struct {
	net.Listener
	cluster *cluster

	mu   sync.Mutex
	down bool
	open []net.Conn
}

func (p *mockProxy) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && p.down {
		_ = conn.Close()
	} else if err == nil {
		p.open = append(p.open, conn)
	}
	return conn, err
}

func (p *mockProxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.open {
		_ = conn.Close()
	}
	p.down, p.open = down, nil
}

func (p *mockProxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	target, err := p.cluster.dial(req.Context(), "tcp", req.Host)
	if err != nil || req.Method != http.MethodConnect {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	must.Do(err)
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(target, client); _ = target.Close() }()
	_, _ = io.Copy(client, target)
	_ = client.Close()
}

func (p *mockProxy) Proxy(stream konnectivity.ProxyService_ProxyServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	target, err := p.cluster.dial(stream.Context(), "tcp", first.GetDialRequest().Address)
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }()
	_ = stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_DIAL_RSP, Payload: &konnectivity.Packet_DialResponse{
		DialResponse: &konnectivity.DialResponse{ConnectID: 1, Random: first.GetDialRequest().Random}}})
	go func() {
		defer func() { _ = target.Close() }()
		for packet, err := stream.Recv(); err == nil && packet.Type == konnectivity.PacketType_DATA; packet, err = stream.Recv() {
			_, _ = target.Write(packet.GetData().Data)
		}
	}()
	for buffer := make([]byte, 4096); ; {
		n, err := target.Read(buffer)
		if err != nil {
			return stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_CLOSE_RSP, Payload: &konnectivity.Packet_CloseResponse{
				CloseResponse: &konnectivity.CloseResponse{ConnectID: 1}}})
		}
		_ = stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_DATA, Payload: &konnectivity.Packet_Data{
			Data: &konnectivity.Data{ConnectID: 1, Data: buffer[:n]}}})
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must.Do(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func selectorFor(t *testing.T, protocol, transport string) egress.Selector {
	connection := fmt.Sprintf("{proxyProtocol: %s, transport: %s}", protocol, transport)
	return must.Get(egress.Load(writeFile(t, `{apiVersion: apiserver.k8s.io/v1beta1, kind: EgressSelectorConfiguration,
  egressSelections: [{name: cluster, connection: `+connection+`}, {name: controlplane, connection: `+connection+`}, {name: etcd, connection: `+connection+`}]}`), nil))
}

func startProxy(c *cluster, protocol, scheme string) (*mockProxy, egress.Selector) {
	p := &mockProxy{cluster: c}
	var transport string
	if scheme == "unix" {
		folder := must.Get(os.MkdirTemp("", "egress")) // A test's own folder may be too long for a socket.
		c.Cleanup(func() { must.Do(os.RemoveAll(folder)) })
		p.Listener, transport = must.Get(net.Listen("unix", folder+"/s")), "{uds: {udsName: "+folder+"/s}}"
	} else {
		p.Listener = must.Get(net.Listen("tcp", "127.0.0.1:0"))
		transport = fmt.Sprintf("{tcp: {url: '%s://%s'}}", scheme, p.Addr())
	}
	var listener net.Listener = p
	if scheme == "https" {
		pair := must.Get(c.authority.IssueClient("apiserver"))
		transport = fmt.Sprintf("{tcp: {url: 'https://%s', tlsConfig: {caBundle: '%s', clientCert: '%s', clientKey: '%s'}}}", p.Addr(),
			writeFile(c.T, string(c.authority.CertPEM())), writeFile(c.T, string(pair.Cert)), writeFile(c.T, string(pair.Key)))
		listener = tls.NewListener(p, &tls.Config{
			GetCertificate: c.authority.Serving("127.0.0.1"), ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: c.authority.Pool(),
		})
	}
	serve := (&http.Server{Handler: p}).Serve
	if protocol == "GRPC" {
		tunnels := grpc.NewServer()
		konnectivity.RegisterProxyServiceServer(tunnels, p)
		serve = tunnels.Serve
	}
	go func() { _ = serve(listener) }()
	c.Cleanup(func() { _ = p.Close(); p.setDown(true) })
	return p, selectorFor(c.T, protocol, transport)
}

func admitAll(w http.ResponseWriter, req *http.Request) {
	var review admissionv1.AdmissionReview
	must.Do(json.NewDecoder(req.Body).Decode(&review))
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func TestEgressThroughAProxy(t *testing.T) {
	for _, way := range []string{"HTTPConnect https", "HTTPConnect http", "HTTPConnect unix", "GRPC unix", "GRPC https"} {
		t.Run(way, func(t *testing.T) {
			var proxy *mockProxy
			// The server's own Dial reaches the mocks too, so a way around the proxy would show as a success.
			c := startCluster(t, func(c *cluster, cfg *server.Config) {
				protocol, scheme, _ := strings.Cut(way, " ")
				proxy, cfg.Egress = startProxy(c, protocol, scheme)
				cfg.Aggregation.Certificate = c.authority.Client("front-proxy")
				cfg.Builtin.Proxy.AddressTypes = []corev1.NodeAddressType{corev1.NodeInternalIP}
			})
			c.mock("192.0.2.1:10250", "192.0.2.1", http.HandlerFunc(echo))
			c.mock("10.96.0.50:443", "fruit.default.svc", fruitServer())
			c.mock("10.96.0.51:443", "hook.default.svc", http.HandlerFunc(admitAll))
			c.mock("192.0.2.2:443", "192.0.2.2", http.HandlerFunc(admitAll))
			bundle := `"caBundle":"` + base64.StdEncoding.EncodeToString(c.authority.CertPEM()) + `"`
			hook := func(resource, target string) string {
				return `{"name":"` + resource + `.hook.example","sideEffects":"None","admissionReviewVersions":["v1"],"timeoutSeconds":30,"clientConfig":{` + target + `,` + bundle + `},
					"rules":[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CREATE"],"resources":["` + resource + `"]}]}`
			}
			for _, request := range []string{
				`POST /api/v1/nodes {"metadata":{"name":"n"},"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.1"}]}}`,
				`POST ` + core + `serviceaccounts {"metadata":{"name":"default"}}`,
				`POST ` + core + `pods {"metadata":{"name":"web"},"spec":{"nodeName":"n","containers":[{"name":"app","image":"x"}]}}`,
				`POST ` + core + `services {"metadata":{"name":"fruit"},"spec":{"clusterIP":"10.96.0.50","ports":[{"port":443}]}}`,
				`POST ` + core + `services {"metadata":{"name":"hook"},"spec":{"clusterIP":"10.96.0.51","ports":[{"port":443}]}}`,
				`POST /apis/discovery.k8s.io/v1/namespaces/default/endpointslices {"metadata":{"name":"fruit","labels":{"kubernetes.io/service-name":"fruit"}},
					"addressType":"IPv4","ports":[{"port":443}],"endpoints":[{"addresses":["198.51.100.1"]}]}`,
				`POST ` + apiServices + ` {"metadata":{"name":"v1.fruit.example"},"spec":{"group":"fruit.example","version":"v1",
					"groupPriorityMinimum":100,"versionPriority":1,"service":{"namespace":"default","name":"fruit"},` + bundle + `}}`,
				`POST /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations {"metadata":{"name":"hooks"},"webhooks":[` +
					hook("secrets", `"service":{"namespace":"default","name":"hook"}`) + `,` + hook("podtemplates", `"url":"https://192.0.2.2"`) + `]}`,
			} {
				c.want(request, `^201 `)
			}
			calls := map[string]string{
				"GET " + web + "log": `^5.*cluster egress proxy`,
				"GET " + pears:       `^503 `,
				"POST " + core + `secrets {"metadata":{"generateName":"a"}}`:                                                                    `^500 .*cluster egress proxy`,
				"POST " + core + `podtemplates {"metadata":{"generateName":"a"},"template":{"spec":{"containers":[{"name":"a","image":"x"}]}}}`: `^500 .*controlplane egress proxy`,
			}
			for _, down := range []bool{false, true, false} {
				proxy.setDown(down)
				for request, failure := range calls {
					if down {
						c.await(request, failure)
					} else {
						c.await(request, `^20[01] `)
					}
				}
			}
		})
	}
}

// startStore runs a member until the test ends, and returns its address.
func startStore(t *testing.T) string {
	free, dir := must.FreeAddresses(t, 2), t.TempDir()
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		ended <- daemon.Main(ctx, "store", []string{
			"--data-dir", dir, "--listen-client-urls=http://" + free[0], "--advertise-client-urls=http://" + free[0], "--listen-peer-urls=http://" + free[1],
		}, nil, io.Discard, io.Discard)
	}()
	t.Cleanup(func() {
		stop()
		must.Pass(t, <-ended)
	})
	return free[0]
}

func TestTheStoreThroughAProxy(t *testing.T) {
	for _, protocol := range []string{"HTTPConnect", "GRPC"} {
		t.Run(protocol, func(t *testing.T) {
			var proxy *mockProxy
			c := startCluster(t, func(c *cluster, cfg *server.Config) {
				address := startStore(t) // The server could reach it directly, so a way around the proxy would show as a success.
				c.mocks.Store(address, address)
				proxy, cfg.Egress = startProxy(c, protocol, "unix")
				remote := must.Get(storage.NewRemote(storage.RemoteConfig{Endpoints: []string{"http://" + address}, Prefix: "/registry", Dial: cfg.Egress.Store, Logger: cfg.Logger}))
				t.Cleanup(remote.Close)
				must.Do(remote.WaitReady(t.Context()))
				cfg.Backend = remote
			})
			const write = "POST " + core + `configmaps {"metadata":{"generateName":"a"}}`
			c.want(write, `^201 `)
			proxy.setDown(true)
			c.await(write, `^5.*etcd egress proxy`)
			proxy.setDown(false)
			c.await(write, `^201 `)
		})
	}
}

func TestSilentProxyIsGivenUpOnAndNamed(t *testing.T) {
	silent := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = silent.Close() }()
	for _, protocol := range []string{"HTTPConnect", "GRPC"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := selectorFor(t, protocol, fmt.Sprintf("{tcp: {url: 'http://%s'}}", silent.Addr())).Cluster(ctx, "tcp", "192.0.2.1:1")
		cancel()
		if want := fmt.Sprintf("the cluster egress proxy at %s opened no tunnel to 192.0.2.1:1: context deadline exceeded", silent.Addr()); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v", protocol, err)
		}
	}
}
