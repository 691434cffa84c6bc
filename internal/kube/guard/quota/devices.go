package quota

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A Pod can ask for a class's devices as an extended resource, by a name that the class gives or by an implicit one.
// A quota on such a name must also count the devices that are claimed, or a claim would get around it.

// addExtended adds what a claim's devices come to under those names. It adds nothing for other objects.
func (k *Keeper) addExtended(ctx context.Context, obj runtime.Object, used corev1.ResourceList) error {
	claim, ok := obj.(*resourcev1.ResourceClaim)
	if !ok || !level.Enabled("DRAExtendedResource") {
		return nil
	}
	charged, err := k.chargedToPod(ctx, claim)
	if err != nil {
		return err
	}
	extended := corev1.ResourceList{}
	for name, count := range used {
		className, isDevices := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass)
		if !isDevices {
			continue
		}
		extended[corev1.ResourceName(corev1.ResourceImplicitExtendedClaimsPerClass+className)] = count.DeepCopy()
		class, err := k.deviceClasses.Get(ctx, "", className)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && class.Spec.ExtendedResourceName != nil {
			extended[corev1.ResourceName(requestsPrefix+*class.Spec.ExtendedResourceName)] = count.DeepCopy()
		}
	}
	for name, count := range extended {
		if count.Sub(charged[name]); count.Sign() > 0 {
			used[name] = count
		}
	}
	return nil
}

// chargedToPod returns the usage of the Pod whose extended resources the scheduler has made a claim for, which mustn't count twice.
// Anyone can annotate a claim, so only one of a Pod's claims gets this: the one that the Pod names, or else the oldest.
func (k *Keeper) chargedToPod(ctx context.Context, claim *resourcev1.ResourceClaim) (corev1.ResourceList, error) {
	owner := madeFor(claim)
	if owner == nil {
		return nil, nil
	}
	pod, err := kind.Get[*corev1.Pod](ctx, k.api, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: claim.Namespace, Name: owner.Name})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil || pod.UID != owner.UID:
		return nil, err
	case pod.Status.ExtendedResourceClaimStatus != nil:
		if pod.Status.ExtendedResourceClaimStatus.ResourceClaimName != claim.Name {
			return nil, nil
		}
		return podUsage(pod), nil
	}
	others, err := kind.List[*resourcev1.ResourceClaim](ctx, k.api, kind.Ref{Resource: resourceClaims, Namespace: claim.Namespace}, kind.Selector{})
	if err != nil || slices.ContainsFunc(others, func(other *resourcev1.ResourceClaim) bool {
		rival := madeFor(other)
		return rival != nil && rival.UID == pod.UID && cmp.Or(other.CreationTimestamp.Compare(claim.CreationTimestamp.Time), cmp.Compare(other.Name, claim.Name)) < 0
	}) {
		return nil, err
	}
	return podUsage(pod), nil
}

var resourceClaims = resourcev1.SchemeGroupVersion.WithResource("resourceclaims")

func madeFor(claim *resourcev1.ResourceClaim) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(claim)
	if claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" || owner == nil || owner.APIVersion != "v1" || owner.Kind != "Pod" {
		return nil
	}
	return owner
}

// dependentClaims returns the claims whose usage may have moved without them: those made for Pods, and all if a class has changed.
func (s *sheet) dependentClaims(k *Keeper) (names []string, err error) {
	if len(s.claims) == 0 {
		return nil, nil
	}
	classes, err := k.deviceClasses.Version()
	if err != nil {
		return nil, err
	}
	for name, forPod := range s.claims {
		if forPod || classes != s.classes {
			names = append(names, name)
		}
	}
	s.classes = classes
	return names, nil
}
