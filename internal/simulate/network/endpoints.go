package network

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	endpointsManagerLabel, endpointsManager = "endpoints.kubernetes.io/managed-by", "endpoint-controller"
	// maxAddresses is how many addresses an Endpoints holds. The EndpointSlices have them all.
	maxAddresses = 1000
)

//nolint:staticcheck // Deprecated, but served and used.
type (
	endpoints = corev1.Endpoints
	subset    = corev1.EndpointSubset
)

func (n *network) endpointsRound(ctx context.Context, key cluster.Key) error {
	s, _ := n.Services.Get(key.Namespace, key.Name)
	current, found := n.Endpoints.Get(key.Namespace, key.Name)
	if s == nil && found && current.Labels[endpointsManagerLabel] == endpointsManager {
		return n.Endpoints.Delete(ctx, current)
	}
	if !hasSelector(s) {
		return nil
	}
	subsets, truncated := n.subsetsOf(s)
	fill := func(e *endpoints) {
		e.Labels, e.Subsets = labelsFor(s, map[string]string{endpointsManagerLabel: endpointsManager}), subsets
		if delete(e.Annotations, corev1.EndpointsOverCapacity); truncated {
			metav1.SetMetaDataAnnotation(&e.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
		}
	}
	if found {
		_, err := n.Endpoints.Update(ctx, current, fill)
		return err
	}
	fresh := &endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}}
	fill(fresh)
	_, err := n.Endpoints.Create(ctx, fresh)
	return err
}

func (n *network) subsetsOf(s *corev1.Service) (subsets []subset, truncated bool) {
	room := maxAddresses
	for _, p := range n.poolsOf(s, append(slices.Clip(s.Spec.IPFamilies), corev1.IPv4Protocol)[0]) {
		if len(p.ports) == 0 && len(s.Spec.Ports) > 0 {
			continue
		}
		set := subset{Ports: p.ports}
		slices.SortFunc(p.backends, func(a, b backend) int { return cmp.Or(cmp.Compare(a.ip, b.ip), cmp.Compare(a.pod.UID, b.pod.UID)) })
		for _, b := range p.backends {
			if !cluster.Alive(b.pod) && !s.Spec.PublishNotReadyAddresses {
				continue
			}
			if room--; room < 0 {
				break
			}
			address := corev1.EndpointAddress{IP: b.ip, Hostname: b.hostname(s), NodeName: &b.pod.Spec.NodeName, TargetRef: b.ref()}
			if cluster.IsReady(b.pod) || s.Spec.PublishNotReadyAddresses {
				set.Addresses = append(set.Addresses, address)
			} else {
				set.NotReadyAddresses = append(set.NotReadyAddresses, address)
			}
		}
		if len(set.Addresses)+len(set.NotReadyAddresses) > 0 {
			subsets = append(subsets, set)
		}
	}
	return subsets, room < 0
}
