package network

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	sliceManager, mirrorManager = "endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"
	maxPerSlice                 = 100
)

type slice = discoveryv1.EndpointSlice

// slicesRound keeps the slices of a Service: those of its Pods, or if it selects none, the mirror of its Endpoints.
func (n *network) slicesRound(ctx context.Context, key cluster.Key) error {
	s, _ := n.Services.Get(key.Namespace, key.Name)
	e, _ := n.Endpoints.Get(key.Namespace, key.Name)
	var own, mirrored []*slice
	switch {
	case s == nil:
	case !cluster.Alive(s):
		return nil
	case hasSelector(s):
		own = n.slicesOf(s)
	case e != nil && cluster.Alive(e) && s.Spec.Type != corev1.ServiceTypeExternalName && e.Labels[discoveryv1.LabelSkipMirror] != "true":
		mirrored = mirrorOf(e)
	}
	return errors.Join(n.keepSlices(ctx, key, sliceManager, own), n.keepSlices(ctx, key, mirrorManager, mirrored))
}

// slicesOf returns one slice, of any size, for each family and set of ports, or an empty one for a family that has no Pod.
func (n *network) slicesOf(s *corev1.Service) (wanted []*slice) {
	meta := metav1.ObjectMeta{Labels: labelsFor(s, nil), OwnerReferences: cluster.ControlledBy(s)}
	for _, family := range s.Spec.IPFamilies {
		pools := n.poolsOf(s, family)
		if pools == nil {
			pools = []*pool{{}}
		}
		for _, p := range pools {
			whole := &slice{ObjectMeta: meta, AddressType: discoveryv1.AddressType(family), Ports: slicePorts(p.ports)}
			for _, b := range p.backends {
				whole.Endpoints = append(whole.Endpoints, n.endpointOf(s, b))
			}
			wanted = append(wanted, whole)
		}
	}
	return wanted
}

func (n *network) endpointOf(s *corev1.Service, b backend) discoveryv1.Endpoint {
	serving, terminating := cluster.IsReady(b.pod), !cluster.Alive(b.pod)
	e := discoveryv1.Endpoint{
		Addresses: []string{b.ip}, TargetRef: b.ref(), Hostname: unlessEmpty(b.hostname(s)), NodeName: unlessEmpty(b.pod.Spec.NodeName),
		Conditions: discoveryv1.EndpointConditions{Ready: new(serving && !terminating || s.Spec.PublishNotReadyAddresses), Serving: &serving, Terminating: &terminating},
	}
	if node, found := n.Nodes.Get("", b.pod.Spec.NodeName); found {
		e.Zone = unlessEmpty(node.Labels[corev1.LabelTopologyZone])
	}
	return e
}

func mirrorOf(e *endpoints) (wanted []*slice) {
	meta := metav1.ObjectMeta{Labels: e.Labels, OwnerReferences: cluster.ControlledBy(e)}
	for _, set := range e.Subsets {
		for i, address := range slices.Concat(set.Addresses, set.NotReadyAddresses) {
			shape := &slice{ObjectMeta: meta, AddressType: discoveryv1.AddressType(familyOf(address.IP)), Ports: slicePorts(set.Ports)}
			at := slices.IndexFunc(wanted, func(other *slice) bool { return sameShape(other, shape) })
			if at < 0 {
				at, wanted = len(wanted), append(wanted, shape)
			}
			wanted[at].Endpoints = append(wanted[at].Endpoints, discoveryv1.Endpoint{
				Addresses: []string{address.IP}, TargetRef: address.TargetRef, Hostname: unlessEmpty(address.Hostname), NodeName: address.NodeName,
				Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(set.Addresses))},
			})
		}
	}
	return wanted
}

func slicePorts(ports []corev1.EndpointPort) (converted []discoveryv1.EndpointPort) {
	for _, port := range ports {
		converted = append(converted, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
	}
	return converted
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func sameShape(a, b *slice) bool {
	return a.AddressType == b.AddressType && equality.Semantic.DeepEqual(a.Ports, b.Ports)
}

// keepSlices makes a manager's slices of a Service hold what is wanted. A slice that is left over is reused before another is made.
func (n *network) keepSlices(ctx context.Context, service cluster.Key, manager string, wanted []*slice) error {
	ownLabels := map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: manager}
	spare := cluster.Filter(n.Slices.Matching(service.Namespace, labels.ValidatedSetSelector(ownLabels)), cluster.Alive)
	slices.SortFunc(spare, func(a, b *slice) int { return cmp.Compare(a.Name, b.Name) })
	var parts []part
	for _, whole := range wanted {
		fits := func(s *slice) bool { return sameShape(s, whole) }
		parts = append(parts, divide(whole, cluster.Filter(spare, fits))...)
	}
	spare = slices.DeleteFunc(spare, func(s *slice) bool { return slices.ContainsFunc(parts, func(p part) bool { return p.current == s }) })
	for i, p := range parts {
		if at := slices.IndexFunc(spare, func(s *slice) bool { return s.AddressType == p.whole.AddressType }); p.current == nil && at >= 0 {
			parts[i].current, spare = spare[at], slices.Delete(spare, at, at+1)
		}
	}
	err := cluster.ForEach(parts, func(p part) (err error) {
		fill := func(s *slice) {
			s.Labels, s.OwnerReferences, s.Ports, s.Endpoints = cluster.Merged(p.whole.Labels, ownLabels), p.whole.OwnerReferences, p.whole.Ports, p.endpoints
		}
		if p.current != nil {
			_, err = n.Slices.Update(ctx, p.current, fill)
			return err
		}
		fresh := &slice{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, GenerateName: service.Name + "-"}, AddressType: p.whole.AddressType}
		fill(fresh)
		_, err = n.Slices.Create(ctx, fresh)
		return err
	})
	if err != nil {
		return err
	}
	return cluster.ForEach(spare, func(s *slice) error { return n.Slices.Delete(ctx, s) })
}

// A part is the endpoints that go into one slice, which may have yet to be made.
type part struct {
	whole, current *slice
	endpoints      []discoveryv1.Endpoint
}

// divide leaves each endpoint in the slice that has it, so that one Pod's change is one write.
func divide(whole *slice, current []*slice) (parts []part) {
	type identity struct{ address, pod string }
	identify := func(e discoveryv1.Endpoint) identity {
		return identity{e.Addresses[0], cmp.Or(e.TargetRef, &corev1.ObjectReference{}).Name}
	}
	unplaced := make(map[identity]discoveryv1.Endpoint, len(whole.Endpoints))
	for _, e := range whole.Endpoints {
		unplaced[identify(e)] = e
	}
	for _, s := range current {
		p := part{whole: whole, current: s}
		for _, old := range s.Endpoints {
			if e, found := unplaced[identify(old)]; found {
				p.endpoints = append(p.endpoints, e)
				delete(unplaced, identify(old))
			}
		}
		if p.endpoints != nil {
			parts = append(parts, p)
		}
	}
	at := 0
	for _, e := range whole.Endpoints {
		if _, found := unplaced[identify(e)]; !found {
			continue
		}
		delete(unplaced, identify(e))
		for at < len(parts) && len(parts[at].endpoints) >= maxPerSlice {
			at++
		}
		if at == len(parts) {
			parts = append(parts, part{whole: whole})
		}
		parts[at].endpoints = append(parts[at].endpoints, e)
	}
	if parts == nil {
		return []part{{whole: whole}}
	}
	return parts
}
