package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podrefs"
)

// lookUp reads an object from the cache, and catches up with the store before it says that there is none.
func lookUp[T kind.Object](ctx context.Context, api kind.API, resource schema.GroupVersionResource, namespace, name string) (T, error) {
	ref := kind.Ref{Resource: resource, Namespace: namespace, Name: name}
	obj, err := kind.Get[T](ctx, api, ref)
	if !apierrors.IsNotFound(err) {
		return obj, err
	}
	if err := api.Sync(ctx); err != nil {
		return obj, err
	}
	return kind.Get[T](ctx, api, ref)
}

func (w nodeWrite) pod(ctx context.Context) error {
	switch subresource, operation := w.GetSubresource(), w.GetOperation(); {
	case subresource == "status":
		return w.podStatus(w.GetObject().(*corev1.Pod), w.GetOldObject().(*corev1.Pod))
	case subresource == "eviction":
		return w.runsPod(ctx, "node %s can only evict pods with spec.nodeName set to itself")
	case subresource != "":
		return fmt.Errorf("unexpected pod subresource %q, only 'status' and 'eviction' are allowed", subresource)
	case operation == admission.Create:
		return w.mirrorPod(ctx, w.GetObject().(*corev1.Pod))
	case operation == admission.Delete:
		return w.runsPod(ctx, "node %q can only delete pods with spec.nodeName set to itself")
	default:
		return fmt.Errorf("unexpected operation %q, node %q can only create and delete mirror pods", operation, w.node)
	}
}

func (w nodeWrite) runsPod(ctx context.Context, otherwise string) error {
	pod, err := lookUp[*corev1.Pod](ctx, w.API, coreResource("pods"), w.GetNamespace(), w.GetName())
	if err == nil && pod.Spec.NodeName != w.node {
		return fmt.Errorf(otherwise, w.node)
	}
	return err
}

func (w nodeWrite) podStatus(pod, old *corev1.Pod) error {
	switch {
	case old.Spec.NodeName != w.node:
		return fmt.Errorf("node %q can only update pod status for pods with spec.nodeName set to itself", w.node)
	case !maps.Equal(pod.Labels, old.Labels):
		return fmt.Errorf("node %q cannot update labels through pod status", w.node)
	case !equality.Semantic.DeepEqual(pod.Status.ResourceClaimStatuses, old.Status.ResourceClaimStatuses):
		return fmt.Errorf("node %q cannot update resource claim statues", w.node)
	case !equality.Semantic.DeepEqual(pod.Status.ExtendedResourceClaimStatus, old.Status.ExtendedResourceClaimStatus):
		return fmt.Errorf("node %q cannot update extended resource claim status", w.node)
	}
	return nil
}

func (w nodeWrite) mirrorPod(ctx context.Context, pod *corev1.Pod) error {
	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch owners := pod.OwnerReferences; {
	case !isMirror:
		return fmt.Errorf("pod does not have %q annotation, node %q can only create mirror pods", corev1.MirrorPodAnnotationKey, w.node)
	case pod.Spec.NodeName != w.node:
		return fmt.Errorf("node %q can only create pods with spec.nodeName set to itself", w.node)
	case len(owners) > 1:
		return fmt.Errorf("node %q can only create pods with a single owner reference set to itself", w.node)
	case len(owners) == 0 || owners[0].APIVersion != "v1" || owners[0].Kind != "Node" || owners[0].Name != w.node:
		return fmt.Errorf("node %q can only create pods with an owner reference set to itself", w.node)
	case !ptr.Deref(owners[0].Controller, false):
		return fmt.Errorf("node %q can only create pods with a controller owner reference set to itself", w.node)
	case ptr.Deref(owners[0].BlockOwnerDeletion, false):
		return fmt.Errorf("node %q must not set blockOwnerDeletion on an owner reference", w.node)
	}
	own, err := lookUp[*corev1.Node](ctx, w.API, coreResource("nodes"), "", w.node)
	if err != nil {
		return err
	}
	if claimed := pod.OwnerReferences[0].UID; claimed != own.UID {
		return fmt.Errorf("node %s UID mismatch: expected %s got %s", w.node, claimed, own.UID)
	}
	// The authorizer would let the node read whatever its Pod refers to.
	if resource := firstReference(pod); resource != "" {
		return fmt.Errorf("node %q can not create pods that reference %s", w.node, resource)
	}
	return nil
}

// firstReference names a sort of object that a Pod depends on, if there is any.
func firstReference(pod *corev1.Pod) string {
	refs := podrefs.Of(pod)
	for _, resource := range []string{"serviceaccounts", "secrets", "configmaps"} {
		if slices.ContainsFunc(refs, func(r podrefs.Ref) bool { return r.Resource == resource }) {
			return resource
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return "resourceclaims"
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.CSI != nil:
			return "csidrivers (via CSI volumes)"
		case v.Glusterfs != nil:
			return "endpoints (via glusterFS volumes)"
		case v.PersistentVolumeClaim != nil:
			return "persistentvolumeclaims"
		case v.Ephemeral != nil:
			return "persistentvolumeclaims (via ephemeral volumes)"
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				switch {
				case source.ServiceAccountToken != nil:
					return "serviceaccounts (via projected volumes)"
				case source.ClusterTrustBundle != nil:
					return "clustertrustbundles"
				case source.PodCertificate != nil:
					return "podcertificates"
				}
			}
		}
	}
	return ""
}
