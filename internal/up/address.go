package up

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/connlimit"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
	"github.com/keelson/keelson/internal/nonblock"
)

// An endpoint is where the plane listens, and what clients call it.
type endpoint struct {
	net.Listener
	// socket is the listener without its limit on connections, which limited puts on one.
	socket  *net.TCPListener
	limited func(net.Listener) net.Listener
	// url is the address for clients on this machine.
	url string
	// names go into the serving certificate.
	names []string
}

func listen(address string, moreNames []string, logger *slog.Logger) (*endpoint, error) {
	for _, name := range moreNames {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(strings.ToLower(name), "*."))) > 0 {
			return nil, fmt.Errorf("--tls-san %q is neither a host name nor an address: leave out any scheme and port", name)
		}
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("address %q is in use: stop what listens there, or choose another --listen (port 0 picks a free one)", address)
	}
	if err != nil {
		return nil, fmt.Errorf("can't listen on %q (%w): give --listen an address of this machine, such as 127.0.0.1:6443", address, err)
	}
	limit := connlimit.OfProcess(logger).Clients // The store is in this process, and needs descriptors too.
	limited := func(l net.Listener) net.Listener { return limit.Listener(nonblock.Listener(l)) }
	bound := listener.Addr().(*net.TCPAddr)
	host := bound.IP.String()
	names := []string{
		"localhost", "127.0.0.1", "::1",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	}
	if bound.IP.IsUnspecified() {
		host, names = "127.0.0.1", append(names, machineNames()...)
	} else {
		given, _, _ := net.SplitHostPort(address) // Listen has parsed it.
		names = append(names, host, given)
	}
	return &endpoint{
		Listener: limited(listener), socket: listener.(*net.TCPListener), limited: limited,
		url: "https://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), names: append(names, moreNames...),
	}, nil
}

// machineNames returns what can be learnt of this machine's name and addresses.
func machineNames() []string {
	var names []string
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	addresses, _ := net.InterfaceAddrs() // Without them, clients on this machine still connect.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names
}

// urlForNodes returns the plane's URL at the address that it advertises, if that is one of its own. kubeadm tells nodes to join where its kubeconfig leads.
func (e *endpoint) urlForNodes(advertised endpointreconciler.Config) string {
	if !e.Addr().(*net.TCPAddr).IP.IsUnspecified() || !slices.Contains(machineNames(), advertised.Address.String()) {
		return e.url
	}
	return "https://" + net.JoinHostPort(advertised.Address.String(), strconv.Itoa(advertised.Port))
}
