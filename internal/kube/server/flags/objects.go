package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/kube/server"
)

func objects(t *topic) configure {
	usualRange := "10.0.0.0/24"
	if !t.standalone {
		usualRange = "10.96.0.0/12" // As under kubeadm.
	}
	ranges := t.String("service-cluster-ip-range", usualRange, "CIDR of the Services' addresses, or one of each IP family with a comma between")
	nodePorts := utilnet.PortRange{Base: 30000, Size: 2768}
	t.Var(&nodePorts, "service-node-port-range", "ports that Services may take on the nodes")
	nodePort := t.Uint16("kubernetes-service-node-port", 0, "node port for the kubernetes Service, if it is yet to be made")
	privileged := t.Bool("allow-privileged", !t.standalone, "allow privileged containers")
	eventTTL := t.Duration("event-ttl", time.Hour, "how long Events are kept; less than a second keeps them for good")
	t.check("service-cluster-ip-range", func() error {
		_, err := serviceRanges(cmp.Or(*ranges, usualRange))
		return err
	})
	t.check("event-ttl", notNegative(eventTTL))
	t.check("kubernetes-service-node-port", func() error {
		return unless(*nodePort == 0 || nodePorts.Contains(int(*nodePort)), "it must be within --service-node-port-range")
	})
	t.refuseUnless("true", "deletion always honours propagation policies and their finalizers", boolean, "enable-garbage-collector")
	t.ignore("Keelson chooses how many objects to delete at once", number, "delete-collection-workers")
	t.ignore("an API server calls no cloud provider", text, "cloud-provider", "cloud-config")
	t.ignore("it needs the CoordinatedLeaderElection gate, which is off", duration,
		"coordinated-leadership-lease-duration", "coordinated-leadership-renew-deadline", "coordinated-leadership-retry-period")

	return func(_ context.Context, cfg *server.Config) (err error) {
		cfg.Builtin.NodePorts, cfg.Builtin.AllowPrivileged, cfg.Builtin.EventTTL = nodePorts, *privileged, *eventTTL
		if *eventTTL < time.Second {
			cfg.Builtin.EventTTL = -1
		}
		cfg.Builtin.KubernetesNodePort = int32(*nodePort)
		cfg.Builtin.ServiceCIDRs, err = serviceRanges(cmp.Or(*ranges, usualRange))
		return err
	}
}

func serviceRanges(list string) (ranges []netip.Prefix, err error) {
	const minHostBits = 3
	for item := range strings.SplitSeq(list, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("%q is no CIDR, such as 10.96.0.0/12", item)
		}
		if prefix.Addr().BitLen()-prefix.Bits() < minHostBits {
			return nil, fmt.Errorf("%s must have at least %d addresses", prefix, 1<<minHostBits)
		}
		ranges = append(ranges, prefix.Masked())
	}
	if len(ranges) > 2 || len(ranges) == 2 && ranges[0].Addr().Is4() == ranges[1].Addr().Is4() {
		return nil, errors.New("give one range, or one of each IP family")
	}
	return ranges, nil
}
