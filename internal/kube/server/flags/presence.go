package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/kube/server"
)

func presence(t *topic) configure {
	advertised := t.IP("advertise-address", nil, "address by which the cluster reaches this server; by default --bind-address, or else that of the default route")
	reconciler := t.String("endpoint-reconciler-type", "lease", "lease keeps the address behind the kubernetes Service; none leaves that to others; master-count is refused")
	hostname := t.String("external-hostname", "", "host, with or without a port, that discovery tells clients to use")
	var shutdown server.Shutdown
	t.DurationVar(&shutdown.Delay, "shutdown-delay-duration", 0, "how long to go on serving after a signal, while /readyz fails")
	t.DurationVar(&shutdown.StreamGrace, "shutdown-watch-termination-grace-period", 0, "longest time over which a shutdown spreads the ends of watches")
	t.BoolVar(&shutdown.RetryAfter, "shutdown-send-retry-after", false, "answer new requests with 429 until those under way are done")
	t.check("shutdown-delay-duration", notNegative(&shutdown.Delay))
	t.check("shutdown-watch-termination-grace-period", notNegative(&shutdown.StreamGrace))
	t.check("endpoint-reconciler-type", func() error {
		if *reconciler != "lease" && *reconciler != "none" && *reconciler != "" {
			return errors.New("use lease on every server, or none")
		}
		return nil
	})
	t.ignore("servers are counted by their leases", number, "apiserver-count")

	return func(_ context.Context, cfg *server.Config) (err error) {
		if t.standalone || t.anyGiven("shutdown-") { // A lone server has no other to drain to.
			shutdown.Timeout = cmp.Or(cfg.RequestTimeout, time.Minute)
			cfg.Shutdown = shutdown
		}
		if t.standalone {
			if cfg.Hostname, err = os.Hostname(); err != nil {
				return err
			}
		}
		bound, given := cfg.Listener.Addr().(*net.TCPAddr), *advertised
		private := !t.standalone && given == nil && bound.IP.IsLoopback()
		if private { // The default route's address wouldn't lead here.
			given = bound.IP
		} else if !t.standalone && bound.IP.IsUnspecified() && cfg.Builtin.ServiceCIDRs[0].Addr().Is4() {
			bound = &net.TCPAddr{IP: net.IPv4zero, Port: bound.Port} // Go reports :: for a socket of both families.
		}
		address := advertise(given, bound.IP)
		cfg.Advertised = netip.AddrPortFrom(address, uint16(bound.Port)).String()
		if _, _, err := net.SplitHostPort(*hostname); err == nil {
			cfg.Advertised = *hostname
		} else if *hostname != "" {
			cfg.Advertised = net.JoinHostPort(*hostname, fmt.Sprint(bound.Port))
		}
		switch services := cfg.Builtin.ServiceCIDRs[0]; {
		case *reconciler == "none", private:
		case !address.IsGlobalUnicast():
			cfg.Logger.Info("the kubernetes Service won't lead to this server, since Pods can't reach its address: see --advertise-address", "address", address)
		case address.Is4() != services.Addr().Is4() && !t.standalone && given == nil: // No Pod can come, but other clients can.
		case address.Is4() != services.Addr().Is4():
			return fmt.Errorf("the server's address %s is not of the IP family of the Services' range %s: give an --advertise-address that is", address, services)
		default:
			cfg.Endpoints.Address, cfg.Endpoints.Port = address, bound.Port
		}
		return nil
	}
}

// advertise picks the server's address as kube-apiserver does. A machine without a route gets loopback.
func advertise(given, bound net.IP) netip.Addr {
	if given == nil || given.IsUnspecified() {
		var err error
		if given, err = utilnet.ResolveBindAddress(bound); err != nil {
			given = net.IPv4(127, 0, 0, 1)
		}
	}
	address, _ := netip.AddrFromSlice(given)
	return address.Unmap()
}
