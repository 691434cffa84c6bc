// Package egress sends the API server's outgoing connections through the proxies that an EgressSelectorConfiguration names.
//   - A connection that should go through a proxy never goes around it.
//   - Each connection has a tunnel of its own, so a proxy that comes back is used at once.
//   - Opening a tunnel is bounded in time, and its error names the proxy.
//
// The dialers of k8s.io/apiserver aren't used: they wait without end for a silent CONNECT proxy, and crash on an http:// one.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/server/egressselector"

	"github.com/keelson/keelson/internal/configfile"
)

// patience is how long a proxy may take to open a tunnel. It is less than a webhook's longest timeout, so the cause gets told.
const patience = 15 * time.Second

// A Selector has a dialer for each sort of traffic that goes through a proxy, and nil for each that goes directly.
type Selector struct {
	// Cluster leads to kubelets, Pods and Services. ControlPlane leads to what is named by a URL.
	Cluster, ControlPlane, Store utilnet.DialFunc
	// named are the selections of the file, the direct ones too.
	named []string
}

// Load reads a file and the certificates that it names. It connects to nothing.
func Load(path string, logger *slog.Logger) (Selector, error) {
	return configfile.Load(path, func(content []byte) (s Selector, err error) {
		file, err := configfile.Decode[apiserver.EgressSelectorConfiguration](content, install.Install, configfile.WarnOf(path, logger))
		if err != nil {
			return s, err
		}
		if err := Validate(file); err != nil {
			return s, err
		}
		for _, selection := range file.EgressSelections {
			name := strings.ToLower(selection.Name)
			if s.named = append(s.named, name); selection.Connection.ProxyProtocol == apiserver.ProtocolDirect {
				continue
			}
			via, err := newProxy(name, selection.Connection, logger)
			if err != nil {
				return s, fmt.Errorf("the selection %s: %w", name, err)
			}
			*s.dialer(name) = via.dial
		}
		return s, nil
	})
}

// Validate takes what kube-apiserver takes, and gRPC over TCP too.
func Validate(file *apiserver.EgressSelectorConfiguration) error {
	file = file.DeepCopy()
	for i := range file.EgressSelections {
		if c := &file.EgressSelections[i].Connection; c.ProxyProtocol == apiserver.ProtocolGRPC && c.Transport != nil && c.Transport.UDS == nil {
			c.ProxyProtocol = apiserver.ProtocolHTTPConnect // Its rules for TCP are the ones wanted.
		}
	}
	return egressselector.ValidateEgressSelectorConfiguration(file).ToAggregate()
}

func (s *Selector) dialer(name string) *utilnet.DialFunc {
	switch name {
	case egressselector.Cluster.String():
		return &s.Cluster
	case egressselector.ControlPlane.String():
		return &s.ControlPlane
	default:
		return &s.Store
	}
}

// Lookup is for an OIDC issuer that asks for a selection. It returns nil for one that the file lacks.
func (s Selector) Lookup(wanted egressselector.NetworkContext) (utilnet.DialFunc, error) {
	name := wanted.EgressSelectionName.String()
	if dial := *s.dialer(name); dial != nil || !slices.Contains(s.named, name) {
		return dial, nil
	}
	return new(net.Dialer).DialContext, nil
}

// A proxy opens tunnels for one selection.
type proxy struct {
	selection, network, address string
	// tls is nil for a Unix socket and for plain TCP.
	tls  *tls.Config
	open func(p *proxy, ctx context.Context, target string) (net.Conn, error)
}

func newProxy(selection string, c apiserver.Connection, logger *slog.Logger) (*proxy, error) {
	p := &proxy{selection: selection, open: (*proxy).openHTTP}
	protocol := "http/1.1"
	if c.ProxyProtocol == apiserver.ProtocolGRPC {
		p.open, protocol = (*proxy).openGRPC, "h2"
	}
	if socket := c.Transport.UDS; socket != nil {
		p.network, p.address = "unix", socket.UDSName
		return p, nil
	}
	location, err := url.Parse(c.Transport.TCP.URL)
	if err != nil || location.Hostname() == "" {
		return nil, errURL
	}
	p.network, p.address = "tcp", net.JoinHostPort(location.Hostname(), cmp.Or(location.Port(), location.Scheme))
	if files := c.Transport.TCP.TLSConfig; files != nil {
		if p.tls, err = (configfile.ClientFiles{CA: files.CABundle, Cert: files.ClientCert, Key: files.ClientKey}).TLS(logger); err != nil {
			return nil, err
		}
		p.tls.ServerName, p.tls.NextProtos = files.TLSServerName, []string{protocol}
	}
	return p, nil
}

// connect reaches the proxy itself.
func (p *proxy) connect(ctx context.Context) (net.Conn, error) {
	if p.tls != nil {
		return (&tls.Dialer{Config: p.tls}).DialContext(ctx, p.network, p.address)
	}
	return new(net.Dialer).DialContext(ctx, p.network, p.address)
}

func (p *proxy) dial(ctx context.Context, _, target string) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	conn, err := p.open(p, ctx, target)
	if err != nil {
		return nil, fmt.Errorf("the %s egress proxy at %s opened no tunnel to %s: %w", p.selection, p.address, target, cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

var (
	errURL    = errors.New("tcp.url must have the form https://host:port")
	errSilent = fmt.Errorf("it was silent for %s", patience)
)
