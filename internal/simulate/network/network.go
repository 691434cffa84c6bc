// Package network keeps the EndpointSlices and Endpoints of Services, and gives LoadBalancers their addresses. No packet reaches any of them.
package network

import (
	"context"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

var balancerRange = netip.MustParsePrefix("10.126.0.0/16")

type network struct {
	*cluster.Cluster
	balancers cluster.Addresses
}

// Add adds the controllers of Services.
func Add(c *cluster.Cluster) {
	n := &network{Cluster: c}
	sliceQueue, endpointsQueue := c.Control("endpointslice-controller", n.slicesRound), c.Control("endpoint-controller", n.endpointsRound)
	queue := func(key cluster.Key) {
		reads := 5 * c.Pods.Count(key.Namespace) // An endpoint costs more than a look at its Pod.
		sliceQueue.AddPaced(key, reads)
		endpointsQueue.AddPaced(key, reads)
	}
	c.Services.OnEach(func(s *corev1.Service) { queue(cluster.KeyOf(s)) })
	c.Endpoints.OnEach(func(e *endpoints) { queue(cluster.KeyOf(e)) })
	c.Slices.OnEach(func(s *discoveryv1.EndpointSlice) {
		if name := s.Labels[discoveryv1.LabelServiceName]; name != "" {
			queue(cluster.Key{Namespace: s.Namespace, Name: name})
		}
	})
	c.Pods.OnChange(func(before, after *corev1.Pod) {
		for _, pod := range []*corev1.Pod{before, after} {
			if pod == nil || pod.Status.PodIP == "" {
				continue
			}
			for _, s := range c.Services.In(pod.Namespace) {
				if hasSelector(s) && labels.ValidatedSetSelector(s.Spec.Selector).Matches(labels.Set(pod.Labels)) {
					queue(cluster.KeyOf(s))
				}
			}
		}
	})

	cluster.Reconcile(c.Services, "service-controller", n.balancerRound)
	c.Services.OnChange(func(before, after *corev1.Service) {
		if after == nil {
			n.balancers.Release(before.UID)
		} else if ingress := after.Status.LoadBalancer.Ingress; len(ingress) > 0 {
			n.balancers.Hold(after.UID, ingress[0].IP)
		}
	})
}

// balancerRound leaves a Service that names a class, or has an address, to whoever that is from. The server clears the address when the type changes.
func (n *network) balancerRound(ctx context.Context, s *corev1.Service) (err error) {
	if s.Spec.Type != corev1.ServiceTypeLoadBalancer || s.Spec.LoadBalancerClass != nil || len(s.Status.LoadBalancer.Ingress) > 0 || !cluster.Alive(s) {
		return nil
	}
	address := s.Spec.LoadBalancerIP
	if _, err := netip.ParseAddr(address); err != nil {
		if address, err = n.balancers.Take(s.UID, balancerRange); err != nil {
			return err
		}
	}
	_, err = n.Services.UpdateStatus(ctx, s, func(s *corev1.Service) { s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}} })
	return err
}

func hasSelector(s *corev1.Service) bool {
	return s != nil && len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName
}

// SimulatedAt names the simulated Node or Pod at an address, or the Service that has no others behind it.
// The server must not dial those: on the machine's own network the address is someone else's, or takes long to fail.
func SimulatedAt(c *cluster.Cluster, address string) string {
	host, _, _ := net.SplitHostPort(address)
	for _, node := range c.SimulatedNodes() {
		if slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == host }) {
			return "Node " + node.Name
		}
	}
	if ip, err := netip.ParseAddr(host); err != nil || ip.IsLoopback() {
		return ""
	}
	for _, s := range c.Services.All() {
		if hasSelector(s) && slices.Contains(s.Spec.ClusterIPs, host) &&
			!slices.ContainsFunc(c.Pods.Matching(s.Namespace, labels.ValidatedSetSelector(s.Spec.Selector)), c.Pods.Spares) {
			return "Service " + cluster.KeyOf(s).String()
		}
	}
	for _, pod := range c.Pods.All() {
		if pod.Status.PodIP == host && cluster.OutcomeOf(pod.Annotations) != cluster.Manual {
			if _, simulated := c.SimulatedNode(pod.Spec.NodeName); simulated {
				return "Pod " + cluster.KeyOf(pod).String()
			}
		}
	}
	return ""
}
