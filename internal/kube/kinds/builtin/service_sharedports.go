package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// warnSharedPorts warns of ports that differ only in their protocol. A strategic merge patch, which is what client-side
// apply sends, tells ports by their number alone, so it can drop or mix up such ports. If it just has, the Service no
// longer shows them, but the manifest in kubectl's annotation does, or else the Service as it was.
func warnSharedPorts(s, old *service) []string {
	candidates := [][]corev1.ServicePort{s.Spec.Ports}
	if manifest, applied := s.Annotations[corev1.LastAppliedConfigAnnotation]; applied && old != nil {
		var meant struct {
			Spec struct{ Ports []corev1.ServicePort }
		}
		_ = json.Unmarshal([]byte(manifest), &meant) // An annotation may hold anything.
		candidates = append(candidates, meant.Spec.Ports, old.Spec.Ports)
	}
	for _, ports := range candidates {
		protocols := map[int32]corev1.Protocol{}
		for _, port := range ports {
			protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
			if first, seen := protocols[port.Port]; seen && first != protocol {
				return []string{fmt.Sprintf("spec.ports: port %d is used for both %.8s and %.8s, which client-side apply and strategic merge patches "+
					"can't tell apart, so they may lose one: check the ports, and change this Service with kubectl apply --server-side", port.Port, first, protocol)}
			}
			protocols[port.Port] = protocol
		}
	}
	return nil
}
