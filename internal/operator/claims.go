package operator

import (
	"encoding/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// fillClaim gives room for a store at its default quota, its log, and a second copy while it is defragmented.
func fillClaim(spec *corev1.PersistentVolumeClaimSpec) {
	if len(spec.AccessModes) == 0 {
		spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	if spec.Resources.Requests.Storage().IsZero() {
		spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")}
	}
}

func (r *round) askedOfClaims() string {
	text, _ := json.Marshal(r.cluster.Spec.Pod.PersistentVolumeClaimSpec) // It was read from JSON.
	return digest(string(text))
}

// superseded reports whether a claim never got a volume, and the spec has been corrected since it was made.
func superseded(claim *corev1.PersistentVolumeClaim, asked string) bool {
	was, ours := claim.Annotations[askedAnnotation]
	return ours && was != asked && claim.Spec.VolumeName == ""
}
