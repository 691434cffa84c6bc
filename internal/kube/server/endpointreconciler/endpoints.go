package endpointreconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	serviceName = "kubernetes"
	portName    = "https"
	// addressLifetime is how long a server that has died stays behind the Service.
	addressLifetime = 15 * time.Second
)

// The kubernetes Service must have Endpoints for as long as clients read them, and a server's lease is stored as one.
type legacyEndpoints = corev1.Endpoints //nolint:staticcheck

// AddressLeases is the resource, without routes, in which each live server keeps its address.
func AddressLeases() *kind.Resource {
	leases := kind.Single(kind.Spec[*legacyEndpoints]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "masterleases"},
		Traits:       kind.Traits{Unserved: true, ValidName: func(string, bool) []string { return nil }},
	})
	leases.TTL, leases.NeverEncrypted = addressLifetime, true
	return leases
}

func addressLeaseRef(address string) kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("masterleases"), Name: address}
}

func endpointsRef() kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("endpoints"), Namespace: metav1.NamespaceDefault, Name: serviceName}
}

func sliceRef() kind.Ref {
	return kind.Ref{Resource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Namespace: metav1.NamespaceDefault, Name: serviceName}
}

// endpoints keeps the kubernetes Service leading to all live servers. Each of them does, and they agree.
type endpoints struct {
	Config
	api kind.API
	// published says that this server has had its say on the port.
	published bool
}

func (e *endpoints) keep(ctx context.Context) error {
	own := e.Address.String()
	if e.Alone {
		return e.publish(ctx, []string{own})
	}
	err := kind.Upsert(ctx, e.api.Rewrite, e.api, addressLeaseRef(own), &legacyEndpoints{}, func(lease *legacyEndpoints) {
		lease.Generation++ // Only a write renews the lease, and one that changes nothing isn't stored.
		fillAddresses(lease, []string{own}, nil)
	})
	if err != nil {
		return err
	}
	return e.publishLive(ctx, own) // A stalled store may have let the lease expire already.
}

func (e *endpoints) withdraw(ctx context.Context) error {
	if err := e.api.Delete(ctx, addressLeaseRef(e.Address.String()), nil); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return e.publishLive(ctx)
}

func (e *endpoints) live(ctx context.Context, known []string) (addresses []string, err error) {
	addresses = slices.Clone(known)
	leases, err := kind.List[*legacyEndpoints](ctx, e.api, addressLeaseRef(""), kind.Selector{})
	for _, lease := range leases {
		if len(lease.Subsets) > 0 && len(lease.Subsets[0].Addresses) > 0 {
			addresses = append(addresses, lease.Subsets[0].Addresses[0].IP)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

// publishLive looks again after it has written: a server that came or went meanwhile may have been written over.
func (e *endpoints) publishLive(ctx context.Context, known ...string) error {
	var published []string
	for first := true; ; first = false {
		addresses, err := e.live(ctx, known)
		if err != nil || !first && slices.Equal(addresses, published) {
			return err
		}
		if err := e.publish(ctx, addresses); err != nil {
			return err
		}
		published = addresses
	}
}

// port is the one that all addresses get. Servers whose ports differ would overwrite each other for ever,
// so as among kube-apiservers, each sets its own only when it starts.
func (e *endpoints) port(ctx context.Context) int32 {
	current, err := kind.Get[*legacyEndpoints](ctx, e.api, endpointsRef())
	if e.Alone || !e.published || err != nil || len(current.Subsets) != 1 || len(current.Subsets[0].Ports) != 1 {
		return int32(e.Port)
	}
	return current.Subsets[0].Ports[0].Port
}

func (e *endpoints) publish(ctx context.Context, addresses []string) error {
	port := e.port(ctx)
	err := kind.Upsert(ctx, e.api.Update, e.api, endpointsRef(), &legacyEndpoints{}, func(obj *legacyEndpoints) {
		metav1.SetMetaDataLabel(&obj.ObjectMeta, discoveryv1.LabelSkipMirror, "true")
		fillAddresses(obj, addresses, []corev1.EndpointPort{{Name: portName, Port: port, Protocol: corev1.ProtocolTCP}})
	})
	e.published = e.published || err == nil

	family := discoveryv1.AddressTypeIPv4
	if e.Address.Is6() {
		family = discoveryv1.AddressTypeIPv6
	}
	// A slice's family can't be changed.
	if old, _ := kind.Get[*discoveryv1.EndpointSlice](ctx, e.api, sliceRef()); old != nil && old.AddressType != family {
		err = errors.Join(err, e.api.Delete(ctx, sliceRef(), nil))
	}
	return errors.Join(err, kind.Upsert(ctx, e.api.Update, e.api, sliceRef(), &discoveryv1.EndpointSlice{}, func(slice *discoveryv1.EndpointSlice) {
		metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelServiceName, serviceName)
		slice.AddressType, slice.Endpoints, slice.Ports = family, nil, nil
		for _, address := range addresses {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
			slice.Ports = []discoveryv1.EndpointPort{{Name: new(portName), Port: &port, Protocol: new(corev1.ProtocolTCP)}}
		}
	}))
}

//nolint:staticcheck // See legacyEndpoints.
func fillAddresses(obj *legacyEndpoints, addresses []string, ports []corev1.EndpointPort) {
	subset := corev1.EndpointSubset{Ports: ports}
	obj.Subsets = nil
	for _, address := range addresses {
		subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: address})
		obj.Subsets = []corev1.EndpointSubset{subset}
	}
}
