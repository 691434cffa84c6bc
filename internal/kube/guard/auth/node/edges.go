package node

import (
	"cmp"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podrefs"
)

// edgesOf returns the needs that follow from one object.
func edgesOf(self vertex, obj kind.Object) []edge {
	switch o := obj.(type) {
	case *corev1.Pod:
		return podEdges(self, o)
	case *corev1.PersistentVolume:
		return volumeEdges(self, o)
	case *storagev1.VolumeAttachment:
		return []edge{{self, nodeVertex(o.Spec.NodeName)}}
	case *certificatesv1.PodCertificateRequest:
		return []edge{{self, nodeVertex(string(o.Spec.NodeName))}}
	case *resourcev1.ResourceSlice:
		if o.Spec.NodeName != nil {
			return []edge{{self, nodeVertex(*o.Spec.NodeName)}}
		}
	}
	return nil
}

func podEdges(self vertex, pod *corev1.Pod) []edge {
	if pod.Spec.NodeName == "" {
		return nil
	}
	node := nodeVertex(pod.Spec.NodeName)
	edges := []edge{{self, node}}
	// A node writes its mirror Pods itself, so what they name must grant it nothing.
	if _, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; isMirror {
		return edges
	}
	for _, ref := range podrefs.Of(pod) {
		edges = append(edges, edge{vertex{ref.Resource, pod.Namespace, ref.Name}, node})
	}
	return edges
}

func volumeEdges(self vertex, pv *corev1.PersistentVolume) []edge {
	claim := pv.Spec.ClaimRef
	if claim == nil {
		return nil
	}
	edges := []edge{{self, vertex{"persistentvolumeclaims", claim.Namespace, claim.Name}}}
	for _, secret := range kubeletSecrets(&pv.Spec.PersistentVolumeSource) {
		if secret != nil {
			edges = append(edges, edge{vertex{"secrets", cmp.Or(secret.Namespace, claim.Namespace), secret.Name}, self})
		}
	}
	return edges
}

// kubeletSecrets returns the Secrets that mounting a volume takes. Those of CSI's controller aren't a node's business.
func kubeletSecrets(s *corev1.PersistentVolumeSource) []*corev1.SecretReference {
	switch {
	case s.CSI != nil:
		return []*corev1.SecretReference{s.CSI.NodePublishSecretRef, s.CSI.NodeStageSecretRef, s.CSI.NodeExpandSecretRef}
	case s.AzureFile != nil:
		secret := &corev1.SecretReference{Name: s.AzureFile.SecretName}
		if s.AzureFile.SecretNamespace != nil {
			secret.Namespace = *s.AzureFile.SecretNamespace
		}
		return []*corev1.SecretReference{secret}
	case s.CephFS != nil:
		return []*corev1.SecretReference{s.CephFS.SecretRef}
	case s.Cinder != nil:
		return []*corev1.SecretReference{s.Cinder.SecretRef}
	case s.FlexVolume != nil:
		return []*corev1.SecretReference{s.FlexVolume.SecretRef}
	case s.ISCSI != nil:
		return []*corev1.SecretReference{s.ISCSI.SecretRef}
	case s.RBD != nil:
		return []*corev1.SecretReference{s.RBD.SecretRef}
	case s.ScaleIO != nil:
		return []*corev1.SecretReference{s.ScaleIO.SecretRef}
	case s.StorageOS != nil && s.StorageOS.SecretRef != nil:
		return []*corev1.SecretReference{{Namespace: s.StorageOS.SecretRef.Namespace, Name: s.StorageOS.SecretRef.Name}}
	}
	return nil
}
