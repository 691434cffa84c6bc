package builtin

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// warnSharedPorts warns of ports that differ only in their protocol. A strategic merge patch, which is what client-side
// apply sends, tells ports by their number alone, so it can drop or mix up such ports. An apply that removes one removes
// both, so after one the Service as it was counts too. Of a patch that adds one, package rest warns.
func warnSharedPorts(s, old *service) []string {
	candidates := [][]corev1.ServicePort{s.Spec.Ports}
	if old != nil && metav1.HasAnnotation(s.ObjectMeta, corev1.LastAppliedConfigAnnotation) {
		candidates = append(candidates, old.Spec.Ports)
	}
	for _, ports := range candidates {
		protocols := map[int32]corev1.Protocol{}
		for _, port := range ports {
			if first, seen := protocols[port.Port]; seen && first != port.Protocol {
				return []string{fmt.Sprintf("spec.ports: port %d is used for both %s and %s, which client-side apply and strategic merge patches "+
					"can't tell apart, so they may lose one: check the ports, and change this Service with kubectl apply --server-side", port.Port, first, port.Protocol)}
			}
			protocols[port.Port] = port.Protocol
		}
	}
	return nil
}
