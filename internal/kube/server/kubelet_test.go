package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	oldstream "k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // client-go's dialers still return it.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	clientspdy "k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

const (
	core = "/api/v1/namespaces/default/"
	web  = core + "pods/web/"
)

// acceptStreams upgrades to SPDY as a kubelet does, and returns the first count streams by their types.
func acceptStreams(w http.ResponseWriter, req *http.Request, protocol string, count int) (httpstream.Connection, map[string]httpstream.Stream) {
	must.Get(httpstream.Handshake(req, w, []string{protocol}))
	type arrival struct {
		httpstream.Stream
		replied <-chan struct{}
	}
	arrivals := make(chan arrival, count)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, req, func(s httpstream.Stream, replied <-chan struct{}) error {
		arrivals <- arrival{s, replied}
		return nil
	})
	streams := map[string]httpstream.Stream{}
	for range count {
		next := <-arrivals
		<-next.replied
		streams[next.Headers().Get(corev1.StreamType)] = next.Stream
	}
	return conn, streams
}

// mockKubelet's process prints its request, copies its input and exits with 3. Its ports shout back.
func mockKubelet(followerLeft chan<- struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", echo)
	process := func(w http.ResponseWriter, req *http.Request) {
		conn, streams := acceptStreams(w, req, "v4.channel.k8s.io", 3)
		_, _ = fmt.Fprintf(streams["stdout"], "%s %s ", req.URL.RequestURI(), must.Get(io.ReadAll(streams["stdin"])))
		_, _ = io.WriteString(streams["error"], `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`)
		_, _ = streams["stdout"].Close(), streams["error"].Close()
		<-conn.CloseChan()
	}
	mux.HandleFunc("/exec/", process)
	mux.HandleFunc("/attach/", process)
	mux.HandleFunc("/portForward/default/web", func(w http.ResponseWriter, req *http.Request) {
		conn, streams := acceptStreams(w, req, portforward.PortForwardProtocolV1Name, 2)
		_, _ = streams["data"].Write(bytes.ToUpper(must.Get(io.ReadAll(streams["data"]))))
		_, _ = streams["data"].Close(), streams["error"].Close()
		<-conn.CloseChan()
	})
	mux.HandleFunc("/containerLogs/default/web/init", func(w http.ResponseWriter, req *http.Request) {
		switch query := req.URL.Query(); {
		case query.Has("follow"):
			_, _ = io.WriteString(w, "first\n")
			w.(http.Flusher).Flush()
			<-req.Context().Done()
			followerLeft <- struct{}{}
		case query.Has("previous"):
			http.Error(w, "no previous container", http.StatusBadRequest)
		default:
			http.Redirect(w, req, "/elsewhere", http.StatusFound)
		}
	})
	return mux
}

func TestWayToTheNode(t *testing.T) {
	c := startCluster(t, func(c *cluster, cfg *server.Config) {
		cfg.Builtin.Proxy.AddressTypes = []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeHostName}
		cfg.Builtin.Proxy.KubeletTLS = &tls.Config{RootCAs: c.authority.Pool(), GetClientCertificate: c.authority.Client("kubelet-client")}
	})
	followerLeft := make(chan struct{}, 2)
	c.mock("192.0.2.1:10250", "192.0.2.1", mockKubelet(followerLeft))
	c.mock("192.0.2.1:9100", "exporter", http.HandlerFunc(echo))
	c.mock("192.0.2.2:7", "impostor", http.HandlerFunc(echo))
	c.mock("198.51.100.1:8080", "", http.HandlerFunc(echo))
	c.mock("127.0.0.1:10257", "localhost", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	pod := func(name, node string) string {
		return `POST ` + core + `pods {"metadata":{"name":"` + name + `"},"spec":{"nodeName":"` + node + `",
			"initContainers":[{"name":"init","image":"x"}],"containers":[{"name":"app","image":"x","ports":[{"containerPort":8080}]}]}}`
	}
	for _, request := range []string{
		`POST /api/v1/nodes {"metadata":{"name":"n"},"status":{"addresses":[{"type":"Hostname","address":"n"},{"type":"InternalIP","address":"192.0.2.1"}]}}`,
		`POST /api/v1/nodes {"metadata":{"name":"other"},"status":{"daemonEndpoints":{"kubeletEndpoint":{"Port":7}},"addresses":[{"type":"InternalIP","address":"192.0.2.2"}]}}`,
		`POST /api/v1/nodes {"metadata":{"name":"self"},"status":{"addresses":[{"type":"InternalIP","address":"127.0.0.1"}]}}`,
		`POST ` + core + `serviceaccounts {"metadata":{"name":"default"}}`,
		pod("web", "n"), pod("pending", ""), pod("odd", "other"),
		`PATCH ` + web + `status {"status":{"podIP":"198.51.100.1"}}`,
		`PATCH ` + core + `pods/odd/status {"status":{"podIP":"127.0.0.1"}}`,
		`POST ` + core + `services {"metadata":{"name":"s","resourceVersion":"0"},"spec":{"ports":[{"name":"http","port":80},{"name":"stray","port":81}]}}`,
		`POST ` + core + `endpoints {"metadata":{"name":"s"},"subsets":[
			{"ports":[{"name":"http","port":8080}],"addresses":[{"ip":"198.51.100.1","targetRef":{"namespace":"default","name":"web"}}]},
			{"ports":[{"name":"stray","port":9100}],"addresses":[{"ip":"192.0.2.1","targetRef":{"namespace":"default","name":"web"}}]}]}`,
	} {
		c.want(request, `^20`)
	}

	for request, want := range map[string]string{
		"GET " + web + "log?tailLines=5&timestamps=1&junk=1":               `^200 GET /containerLogs/default/web/app\?tailLines=5&timestamps=true peer=kubelet-client `,
		"GET " + web + "log?container=init&previous=true":                  `^400 .*no previous container`,
		"GET " + web + "log?container=init":                                `^500 .*redirects forbidden`,
		"GET " + web + "log?container=../x":                                `^400 .*container ../x is not valid for pod web`,
		"GET " + web + "log?tailLines=-1":                                  `^422 .*must be greater than or equal to 0`,
		"GET " + web + "log?tailLines=x":                                   `^400 `,
		"GET " + web + "log/below":                                         `^404 `,
		"POST " + web + "log":                                              `^405 `,
		"GET " + core + "pods/pending/log":                                 `^204 $`,
		"GET " + core + "pods/odd/log":                                     `^500 .*x509`,
		"GET " + core + "pods/odd/log?insecureSkipTLSVerifyBackend=true":   `^200 GET /containerLogs/default/odd/app `,
		"POST " + web + "exec?command=ls":                                  `^400 .*Upgrade request required`,
		"OPTIONS " + web + "exec":                                          `^405 `,
		"POST " + core + "pods/pending/exec":                               `^400 .*does not have a host assigned`,
		"GET " + web + "portforward?ports=x":                               `^400 `,
		"GET " + web + "proxy":                                             `^301 `,
		"PUT " + web + "proxy/a/b/?c=d":                                    `^200 PUT /a/b/\?c=d peer= user= groups=\[\] secret=$`,
		"OPTIONS " + core + "pods/http:web:8080/proxy/":                    `^200 OPTIONS / `,
		"GET " + core + "pods/web:81/proxy/":                               `^503 .*error trying to reach service`,
		"GET " + core + "pods/web:8080@x/proxy/":                           `^400 .*invalid pod request`,
		"GET " + core + "pods/ftp:web:80/proxy/":                           `^400 .*invalid pod request`,
		"GET " + core + "pods/odd/proxy/":                                  `^400 .*address not allowed`,
		"GET " + core + "services/s:80/proxy/x":                            `^200 GET /x `,
		"GET " + core + "services/s:http/proxy/x":                          `^200 GET /x `,
		"GET " + core + "services/s:stray/proxy/":                          `^503 .*no endpoints available`,
		"GET " + core + "services/s:82/proxy/":                             `^503 .*no service port 82`,
		"GET /api/v1/nodes/n/proxy/metrics":                                `^200 GET /metrics peer=kubelet-client `,
		"GET /api/v1/nodes/https:n:9100/proxy/metrics":                     `^200 GET /metrics peer= `,
		"GET /api/v1/nodes/self/proxy/":                                    `^400 .*address not allowed`,
		"GET /api/v1/componentstatuses":                                    `^200 .*"controller-manager".*"True".*"etcd-0".*"True".*"scheduler".*"False"`,
		"GET /api/v1/componentstatuses?fieldSelector=metadata.name=etcd-0": `^200 .*"items":\[\{"metadata":\{"name":"etcd-0"\},"conditions":\[[^]]*\]\}\]\}`,
		"GET /api/v1/componentstatuses/etcd-0":                             `^200 \{"kind":"ComponentStatus".*"message":"ok"`,
		"GET /api/v1/componentstatuses/x":                                  `^404 `,
	} {
		c.want(request, want, "Authorization: Basic c2VjcmV0", "Impersonate-User: someone", "Impersonate-Group: system:masters")
	}
	c.want("GET "+web+"log", `^403 `, "Impersonate-User: nobody")

	c.checkSessions()
	c.checkPortForward()
	c.checkFollowing(followerLeft)
	c.checkWatchOverWebSocket()
	c.checkSessionsAreAdmitted()
}

func (c *cluster) checkSessions() {
	for query, want := range map[string]string{
		"exec?command=cat&command=a+b&": "/exec/default/web/app?command=cat&command=a+b&input=1&output=1 hello ",
		"attach?container=init&":        "/attach/default/web/init?input=1&output=1 hello ",
	} {
		target := c.admin.Host + web + query + "stdin=true&stdout=true&stderr=false"
		for name, executor := range map[string]remotecommand.Executor{
			"SPDY":      must.Get(remotecommand.NewSPDYExecutor(c.admin, http.MethodPost, must.Get(url.Parse(target)))),
			"WebSocket": must.Get(remotecommand.NewWebSocketExecutor(c.admin, http.MethodGet, target)),
		} {
			var out strings.Builder
			err := executor.StreamWithContext(c.Context(), remotecommand.StreamOptions{Stdin: strings.NewReader("hello"), Stdout: &out})
			if exit, _ := errors.AsType[exec.CodeExitError](err); exit.Code != 3 || out.String() != want {
				c.Errorf("%s over %s gave %q and %v", query, name, out.String(), err)
			}
		}
	}
}

func (c *cluster) checkPortForward() {
	target := must.Get(url.Parse(c.admin.Host + web + "portforward"))
	transport, upgrader, err := clientspdy.RoundTripperFor(c.admin)
	if err != nil {
		c.Fatal(err)
	}
	for name, dialer := range map[string]oldstream.Dialer{
		"SPDY":      clientspdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, target),
		"WebSocket": must.Get(portforward.NewSPDYOverWebsocketDialer(target, c.admin)),
	} {
		stop, ready, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		forwarder := must.Get(portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{"0:8080"}, stop, ready, io.Discard, io.Discard))
		go func() { ended <- forwarder.ForwardPorts() }()
		select {
		case err := <-ended:
			c.Fatalf("port-forward over %s: %v", name, err)
		case <-ready:
		}
		conn := must.Get(net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(must.Get(forwarder.GetPorts())[0].Local)}))
		must.Get(io.WriteString(conn, "hello"))
		_ = conn.CloseWrite()
		if got := string(must.Get(io.ReadAll(conn))); got != "HELLO" {
			c.Errorf("port-forward over %s gave %q", name, got)
		}
		_ = conn.Close()
		close(stop)
		<-ended
	}
}

func (c *cluster) socket(path string, header http.Header, protocols ...string) *websocket.Conn {
	dialer := websocket.Dialer{TLSClientConfig: must.Get(rest.TLSConfigFor(c.admin)), Subprotocols: protocols}
	conn, _, err := dialer.DialContext(c.Context(), strings.Replace(c.admin.Host, "https", "wss", 1)+path, header)
	if err != nil {
		c.Fatalf("%s: %v", path, err)
	}
	return conn
}

func next(conn *websocket.Conn) []byte {
	_, message, err := conn.ReadMessage()
	return must.Get(message, err)
}

// checkFollowing shows that lines arrive as they are written, and that the kubelet is let go when the reader leaves.
func (c *cluster) checkFollowing(followerLeft <-chan struct{}) {
	const log = web + "log?container=init&follow=true"
	answer := must.Get(c.client.Get(c.admin.Host + log))
	if line := must.Get(bufio.NewReader(answer.Body).ReadString('\n')); line != "first\n" {
		c.Errorf("the log began with %q", line)
	}
	_ = answer.Body.Close()
	<-followerLeft

	conn := c.socket(log, nil, "base64.binary.k8s.io")
	if opening, line := next(conn), next(conn); len(opening) > 0 || string(line) != "Zmlyc3QK" {
		c.Errorf("the log began with %q and %q", opening, line)
	}
	_ = conn.Close()
	<-followerLeft
}

func (c *cluster) checkWatchOverWebSocket() {
	const watch = core + "secrets?watch=true"
	origin := []string{"https://dashboard.example"}
	text, binary := c.socket(watch, http.Header{"Origin": origin}), c.socket(watch, http.Header{"Origin": origin, "Accept": {"application/vnd.kubernetes.protobuf"}})
	defer func() { _, _ = text.Close(), binary.Close() }()
	c.want(`POST `+core+`secrets {"metadata":{"name":"seen"}}`, `^201 `)
	if got := string(next(text)); !strings.HasPrefix(got, `{"type":"ADDED","object":{"kind":"Secret"`) {
		c.Errorf("the JSON event is %s", got)
	}
	var event metav1.WatchEvent
	if err := event.Unmarshal(next(binary)); err != nil || event.Type != "ADDED" || !bytes.Contains(event.Object.Raw, []byte("seen")) {
		c.Errorf("the protobuf event is %v, %v", event, err)
	}
	brief := c.socket(core+"limitranges?watch=true&timeoutSeconds=1", http.Header{"Origin": origin})
	defer func() { _ = brief.Close() }()
	if _, _, err := brief.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseNormalClosure) {
		c.Errorf("a watch that timed out ended with %v", err)
	}
	dialer := websocket.Dialer{TLSClientConfig: must.Get(rest.TLSConfigFor(c.admin))}
	for want, header := range map[int]http.Header{
		http.StatusForbidden:  nil,
		http.StatusBadRequest: {"Origin": origin, "Sec-WebSocket-Protocol": {"a, b"}},
	} {
		if _, answer, _ := dialer.DialContext(c.Context(), strings.Replace(c.admin.Host, "https", "wss", 1)+watch, header); answer == nil || answer.StatusCode != want {
			c.Errorf("with %v: got %v, want %d", header, answer, want)
		}
	}
}

func (c *cluster) checkSessionsAreAdmitted() {
	const admission = "POST /apis/admissionregistration.k8s.io/v1/"
	c.want(admission+`validatingadmissionpolicies {"metadata":{"name":"no-shell"},"spec":{"validations":[{"expression":"object.command[0] != 'sh'"}],
		"matchConstraints":{"resourceRules":[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CONNECT"],"resources":["pods/exec"]}]}}}`, `^201 `)
	c.want(admission+`validatingadmissionpolicybindings {"metadata":{"name":"no-shell"},"spec":{"policyName":"no-shell","validationActions":["Deny"]}}`, `^201 `)
	c.want("POST "+web+"exec?command=sh", `^422 .*no-shell`)
	c.want("POST "+web+"exec?command=ls", `^400 .*Upgrade request required`)
}

func TestOfflineConnectsToNothing(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) { cfg.Offline = true })
	c.mock("192.0.2.1:10250", "192.0.2.1", http.HandlerFunc(echo))
	c.want(`POST /api/v1/nodes {"metadata":{"name":"n"},"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.1"}]}}`, `^201 `)
	c.want("GET /api/v1/nodes/n/proxy/", `^503 .*connects to nothing`)
}
