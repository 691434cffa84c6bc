// Package proxy is the way from the API server into the cluster: a Pod's log, exec, attach and
// portforward, and the proxy subresources of Pods, Services and Nodes.
//   - A request goes only where its object points, and no redirect is followed.
//   - Only a kubelet's own port sees the kubelet client certificate, and nothing sees the caller's credentials.
//   - Every connection is made by Config.Dial, and an upgraded one ends with its request.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/proxy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Config says how to reach kubelets. Every field is optional.
type Config struct {
	// Dial makes every connection. Default: TCP, with a patience of 30 s.
	Dial utilnet.DialFunc
	// Direct ignores HTTPS_PROXY and its like, so that Dial is given the true addresses.
	Direct bool
	// KubeletTLS holds the client certificate and the authority. Default: no certificate, and any kubelet is trusted.
	KubeletTLS *tls.Config
	// AddressTypes are a Node's addresses in order of preference. Default: DefaultAddressTypes.
	AddressTypes []corev1.NodeAddressType
	// KubeletPort is for a Node that names none. Default: 10250.
	KubeletPort int32
	// MaxBytesPerSecond slows each direction of an upgraded connection. Default: no limit.
	MaxBytesPerSecond int64
}

// DefaultAddressTypes returns kube-apiserver's order of preference.
func DefaultAddressTypes() []corev1.NodeAddressType {
	return []corev1.NodeAddressType{corev1.NodeHostName, corev1.NodeInternalDNS, corev1.NodeInternalIP, corev1.NodeExternalDNS, corev1.NodeExternalIP}
}

// A Proxy gives the subresources that lead into the cluster.
type Proxy struct {
	cfg Config
	// unverifiedKubelet is for a log whose reader chose not to check the kubelet's certificate.
	kubelet, unverifiedKubelet, workload *Link
}

// New connects to nothing yet.
func New(cfg Config) *Proxy {
	if len(cfg.AddressTypes) == 0 {
		cfg.AddressTypes = DefaultAddressTypes()
	}
	kind.FillZero(&cfg.KubeletPort, 10250)
	// Workloads have no authority that the server could know, and nor have kubelets unless one is given.
	anyServer := &tls.Config{InsecureSkipVerify: true}
	verified := cmp.Or(cfg.KubeletTLS, anyServer)
	unverified := verified.Clone()
	unverified.InsecureSkipVerify = true
	link := func(config *tls.Config) *Link {
		l := NewLink(cfg.Dial, config)
		if cfg.Direct {
			l.via = http.ProxyURL(nil)
		}
		return l
	}
	return &Proxy{cfg: cfg, kubelet: link(verified), unverifiedKubelet: link(unverified), workload: link(anyServer)}
}

const idleConnectionsPerHost = 25

// A Link holds the connections to the servers that are trusted in one way.
type Link struct {
	pooled, upgrading func() *http.Transport
	// via picks an HTTP proxy. Default: that of the environment.
	via func(*http.Request) (*url.URL, error)
}

// NewLink connects with dial, which may be nil.
func NewLink(dial utilnet.DialFunc, config *tls.Config) *Link {
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	l := &Link{}
	transport := func(dial utilnet.DialFunc) func() *http.Transport {
		return sync.OnceValue(func() *http.Transport {
			return utilnet.SetTransportDefaults(&http.Transport{
				DialContext: dial, Proxy: l.via, TLSClientConfig: config.Clone(), MaxIdleConnsPerHost: idleConnectionsPerHost,
			})
		})
	}
	l.pooled, l.upgrading = transport(dial), transport(forOneRequest(dial))
	return l
}

// forOneRequest closes a connection when its request ends. The library's copying looks at no context.
func forOneRequest(dial utilnet.DialFunc) utilnet.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

// Get makes a request of the server's own. It follows no redirect.
func (l *Link) Get(ctx context.Context, target *url.URL, header http.Header) (*http.Response, error) {
	client := http.Client{Transport: l.pooled(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client.Do((&http.Request{Method: http.MethodGet, URL: target, Header: header}).WithContext(ctx))
}

// RoundTrip makes a Link the transport of a client.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) { return l.pooled().RoundTrip(req) }

// CloseIdle drops the connections that no request is using.
func (l *Link) CloseIdle() { l.pooled().CloseIdleConnections() }

// A Forwarder passes one request on. Err is then what kept it from being answered.
type Forwarder struct {
	*proxy.UpgradeAwareHandler
	Err error
}

// Forwarder returns the way to target for req, which may ask for an upgrade.
// Links in the answer are rewritten to lead through the API server again.
func (l *Link) Forwarder(target *url.URL, req *http.Request) *Forwarder {
	transport := l.pooled
	if httpstream.IsUpgradeRequest(req) {
		transport = l.upgrading
	}
	f := &Forwarder{}
	f.UpgradeAwareHandler = proxy.NewUpgradeAwareHandler(target, transport(), true, false, f)
	return f
}

// ServeHTTP passes req on, less what only the API server should see.
func (f *Forwarder) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	req = utilnet.CloneRequest(req)
	for name := range req.Header {
		if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") {
			delete(req.Header, name)
		}
	}
	f.UpgradeAwareHandler.ServeHTTP(w, req)
}

// Error implements proxy.ErrorResponder.
func (f *Forwarder) Error(_ http.ResponseWriter, _ *http.Request, err error) { f.Err = err }

func (p *Proxy) forwarder(link *Link, target *url.URL, req *http.Request) *Forwarder {
	f := link.Forwarder(target, req)
	f.MaxBytesPerSec = p.cfg.MaxBytesPerSecond
	return f
}

// current reads a core object as it is now: an address that another server has just changed may be someone else's.
func current[T kind.Object](r *kind.Request, resource, namespace, name string) (obj T, err error) {
	if err := r.API.Sync(r); err != nil {
		return obj, err
	}
	return kind.Get[T](r, r.API, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource(resource), Namespace: namespace, Name: name})
}
