package proxy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// addressInSlices picks the host and port of any ready Pod behind a Service, in the Service's first IP family if it can.
func addressInSlices(r *kind.Request, name, portName string) (string, error) {
	var family discoveryv1.AddressType
	if service, err := current[*corev1.Service](r, "services", r.Namespace, name); err == nil && len(service.Spec.IPFamilies) > 0 {
		family = discoveryv1.AddressType(service.Spec.IPFamilies[0])
	} else if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	all, err := kind.List[*discoveryv1.EndpointSlice](r, r.API,
		kind.Ref{Resource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Namespace: r.Namespace},
		kind.Selector{Labels: labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: name})})
	if err != nil {
		return "", err
	}
	for _, preferred := range []bool{true, false} {
		for _, i := range rand.Perm(len(all)) {
			if preferred == (all[i].AddressType == family) {
				if address := addressInSlice(r, all[i], portName); address != "" {
					return address, nil
				}
			}
		}
	}
	return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", name))
}

func addressInSlice(r *kind.Request, slice *discoveryv1.EndpointSlice, portName string) string {
	port := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Port != nil && ptr.Deref(p.Name, "") == portName })
	for _, i := range rand.Perm(len(slice.Endpoints)) {
		e := &slice.Endpoints[i]
		if port >= 0 && len(e.Addresses) > 0 && ptr.Deref(e.Conditions.Ready, true) && belongsToPod(r, e.TargetRef, e.Addresses[0]) {
			return net.JoinHostPort(e.Addresses[0], strconv.Itoa(int(*slice.Ports[port].Port)))
		}
	}
	return ""
}
