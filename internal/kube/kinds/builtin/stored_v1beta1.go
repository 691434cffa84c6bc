package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1beta1 "k8s.io/api/discovery/v1beta1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/api/resource/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Kubernetes 1.32 and 1.33 stored resource claims and slices as v1beta1, which nests the same fields differently.
// EndpointSlices too were stored so, for years after they were served as v1.

// withV1beta1 lets a resource read that version. upgrade moves what is nested differently; the rest goes by name.
func withV1beta1[Old, New kind.Object](r *kind.Resource, upgrade func(old Old, obj New) error) *kind.Resource {
	current := r.Stored()
	earlier := schema.GroupVersion{Group: current.Group, Version: "v1beta1"}
	r.Versions = append(r.Versions, kind.Define(kind.Spec[Old]{
		GroupVersion: earlier, Names: current.Names, Traits: kind.Traits{Unserved: true},
	}))
	r.Convert = func(_ context.Context, old kind.Object, to *kind.Kind) (kind.Object, error) {
		if to != current {
			return nil, fmt.Errorf("%s is only read", earlier)
		}
		obj := current.New()
		if err := copyByName(old, obj); err != nil {
			return nil, err
		}
		return obj, upgrade(old.(Old), obj.(New))
	}
	return r
}

func copyByName[From, To any](from From, to To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

func upgradeDeviceClaim(old v1beta1.DeviceClaim, claim *resourcev1.DeviceClaim) (err error) {
	for i, request := range old.Requests {
		if len(request.FirstAvailable) == 0 {
			err = errors.Join(err, copyByName(request, &claim.Requests[i].Exactly))
		}
	}
	return err
}

func upgradeClaim(old *v1beta1.ResourceClaim, c *resourceClaim) error {
	return upgradeDeviceClaim(old.Spec.Devices, &c.Spec.Devices)
}

func upgradeClaimTemplate(old *v1beta1.ResourceClaimTemplate, t *resourceClaimTemplate) error {
	return upgradeDeviceClaim(old.Spec.Spec.Devices, &t.Spec.Spec.Devices)
}

func upgradeSlice(old *v1beta1.ResourceSlice, s *resourceSlice) (err error) {
	for i, device := range old.Spec.Devices {
		err = errors.Join(err, copyByName(device.Basic, &s.Spec.Devices[i]))
	}
	return err
}

// upgradeEndpointSlice keeps of an endpoint's topology only what has no field of its own.
func upgradeEndpointSlice(old *discoveryv1beta1.EndpointSlice, s *endpointSlice) error {
	for i, was := range old.Endpoints {
		topology := maps.Clone(was.Topology)
		if zone, ok := topology[corev1.LabelTopologyZone]; ok {
			s.Endpoints[i].Zone = &zone
			delete(topology, corev1.LabelTopologyZone)
		}
		if was.NodeName != nil && topology[corev1.LabelHostname] == *was.NodeName {
			delete(topology, corev1.LabelHostname)
		}
		if len(topology) > 0 {
			s.Endpoints[i].DeprecatedTopology = topology
		}
	}
	return nil
}
