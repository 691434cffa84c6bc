package scheduler

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// claimsOf returns a Pod's claims, or why they keep it off every Node.
func (s *scheduler) claimsOf(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim, why string) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		name := cluster.ClaimName(pod, v)
		if name == "" {
			continue
		}
		claim, found := s.Claims.Get(pod.Namespace, name)
		switch {
		case !found && v.Ephemeral != nil:
			return nil, fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
		case !found:
			return nil, fmt.Sprintf("persistentvolumeclaim %q not found", name)
		case !cluster.Alive(claim):
			return nil, fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
		case v.Ephemeral != nil && ephemeral.VolumeIsForPod(pod, claim) != nil:
			return nil, ephemeral.VolumeIsForPod(pod, claim).Error()
		case claim.Status.Phase != corev1.ClaimBound && !s.WaitsForConsumer(claim):
			return nil, "pod has unbound immediate PersistentVolumeClaims"
		}
		claims = append(claims, claim)
	}
	return claims, ""
}

func (s *scheduler) volumesFor(claims []*corev1.PersistentVolumeClaim) filter {
	return func(node *corev1.Node) []string {
		for _, claim := range claims {
			if bound, found := s.Volumes.Get("", claim.Spec.VolumeName); found {
				if volume.CheckNodeAffinity(bound, node.Labels) != nil {
					return []string{"node(s) didn't match PersistentVolume's node affinity"}
				}
			} else if s.ProvisioningClass(claim) == nil && s.VolumeFor(claim, node) == nil {
				return []string{"node(s) didn't find available persistent volumes to bind"}
			}
		}
		return nil
	}
}
