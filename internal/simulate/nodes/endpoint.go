package nodes

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

// followPause is how often a log that is being followed looks whether its container has ended.
const followPause = 20 * time.Millisecond

// DialKubelet connects to a simulated Node's kubelet, if that is at address. The connection is in memory, so no port is open.
func DialKubelet(c *cluster.Cluster, address string) (conn net.Conn, found bool) {
	host, port, _ := net.SplitHostPort(address)
	if port != strconv.Itoa(kubeletPort) || !slices.ContainsFunc(c.SimulatedNodes(), func(node *corev1.Node) bool { return host == addressOf(numberOf(node.Name)) }) {
		return nil, false
	}
	near, far := net.Pipe()
	server := &http.Server{Handler: kubeletAPI(c), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(&oneConn{tls.Server(far, kubeletTLS()), far.LocalAddr()}) }() // The connection outlasts the listener.
	return near, true
}

var kubeletTLS = sync.OnceValue(func() *tls.Config {
	authority := sync.OnceValues(func() (*pki.Authority, error) {
		key, err := pki.NewKey()
		if err != nil {
			return nil, err
		}
		return pki.NewAuthority(key)
	})
	// A pipe has no buffer, so a ticket that the client isn't reading would block the handshake.
	return &tls.Config{SessionTicketsDisabled: true, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		a, err := authority()
		if err != nil {
			return nil, err
		}
		return a.Serving("simulated")(hello)
	}}
})

// oneConn is a listener that accepts one connection.
type oneConn struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }

func kubeletAPI(c *cluster.Cluster) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) { serveLog(c, w, r) })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	for path, name := range map[string]string{"/exec/": "exec", "/attach/": "attach", "/portForward/": "port-forward", "/": "this part of a kubelet's API"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			// The text has no colon, with which kubectl would read it as a Status in YAML, and show nothing.
			refuse(w, http.StatusBadRequest, "%s is not available on a simulated Node (--simulate), which runs no containers", name)
		})
	}
	return mux
}

// refuse ends its text with no newline, since the server makes a message of it.
func refuse(w http.ResponseWriter, code int, format string, args ...any) {
	w.Header().Set("Content-Type", "text/plain")
	w.WriteHeader(code)
	_, _ = fmt.Fprintf(w, format, args...)
}

func serveLog(c *cluster.Cluster, w http.ResponseWriter, r *http.Request) {
	name, query := r.PathValue("container"), r.URL.Query()
	pod, found := c.Pods.Get(r.PathValue("namespace"), r.PathValue("pod"))
	if !found {
		refuse(w, http.StatusNotFound, "pod %q does not exist", r.PathValue("pod"))
		return
	}
	status := statusOf(pod, name)
	if waiting := status.State.Waiting; waiting != nil && !hasStarted(status) {
		refuse(w, http.StatusBadRequest, "container %q in pod %q is waiting to start: %s", name, pod.Name, waiting.Reason)
		return
	}
	if query.Has("previous") && status.LastTerminationState.Terminated == nil {
		refuse(w, http.StatusBadRequest, "previous terminated container %q in pod %q not found", name, pod.Name)
		return
	}
	line := fmt.Sprintf("This log is simulated by Keelson: container %s of Pod %s/%s runs nothing.\n", name, pod.Namespace, pod.Name)
	if query.Has("timestamps") {
		line = pod.CreationTimestamp.UTC().Format("2006-01-02T15:04:05.000000000Z ") + line
	}
	limit, err := strconv.ParseInt(query.Get("limitBytes"), 10, 64)
	if err != nil {
		limit = int64(len(line))
	}
	if query.Get("tailLines") == "0" {
		limit = 0
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.CopyN(w, strings.NewReader(line), limit) // The reader may leave at any time.
	if !query.Has("follow") || query.Has("previous") || http.NewResponseController(w).Flush() != nil {
		return
	}
	for uid := pod.UID; found && pod.UID == uid && statusOf(pod, name).State.Running != nil; pod, found = c.Pods.Get(pod.Namespace, pod.Name) {
		select {
		case <-time.After(followPause):
		case <-r.Context().Done():
			return
		}
	}
}
