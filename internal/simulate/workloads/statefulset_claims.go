package workloads

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

func (r *statefulRound) claimName(template string, ordinal int) string {
	return template + "-" + r.podName(ordinal)
}

// withClaims puts a Pod's claims before its other volumes, and in place of those of their names.
func (r *statefulRound) withClaims(volumes []corev1.Volume, ordinal int) (all []corev1.Volume) {
	for _, template := range r.set.Spec.VolumeClaimTemplates {
		volumes = slices.DeleteFunc(volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		all = append(all, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: r.claimName(template.Name, ordinal)},
		}})
	}
	return append(all, volumes...)
}

// keepClaims gives a Pod's claims the owner that the retention policy asks for. If they are needed, it makes those that are missing.
func (r *statefulRound) keepClaims(ctx context.Context, ordinal int, needed bool) error {
	for i := range r.set.Spec.VolumeClaimTemplates {
		template := &r.set.Spec.VolumeClaimTemplates[i]
		name := r.claimName(template.Name, ordinal)
		claim, found := r.Claims.Get(r.set.Namespace, name)
		var err error
		switch {
		case found && needed && r.pods[ordinal] == nil && (!cluster.Alive(claim) || slices.ContainsFunc(claim.OwnerReferences, r.namesPod(ordinal))):
			err = fmt.Errorf("pvc %s is being deleted", name) // With the Pod that had this name before.
		case found:
			if owners := r.claimOwners(claim.OwnerReferences, ordinal); !equality.Semantic.DeepEqual(owners, claim.OwnerReferences) {
				_, err = r.Claims.Update(ctx, claim, func(claim *corev1.PersistentVolumeClaim) { claim.OwnerReferences = owners })
			}
		case needed:
			claim = template.DeepCopy()
			claim.Namespace, claim.Name, claim.Labels = r.set.Namespace, name, cluster.Merged(claim.Labels, r.set.Spec.Selector.MatchLabels)
			claim.OwnerReferences = r.claimOwners(claim.OwnerReferences, ordinal)
			_, err = r.Claims.Create(ctx, claim)
			err = r.report(ctx, "Create", "Claim "+name+" Pod "+r.podName(ordinal), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *statefulRound) namesPod(ordinal int) func(metav1.OwnerReference) bool {
	return func(ref metav1.OwnerReference) bool { return ref.Kind == "Pod" && ref.Name == r.podName(ordinal) }
}

// claimOwners has a claim collected with a Pod that is scaled away, or with the set, if the policy says so and nothing else controls it.
func (r *statefulRound) claimOwners(owners []metav1.OwnerReference, ordinal int) []metav1.OwnerReference {
	others := cluster.Filter(owners, func(ref metav1.OwnerReference) bool { return ref.UID != r.set.UID && !r.namesPod(ordinal)(ref) })
	const deleted = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	switch policy := r.set.Spec.PersistentVolumeClaimRetentionPolicy; {
	case policy == nil || metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: others}) != nil:
	case policy.WhenScaled == deleted && r.isSurplus(ordinal):
		return append(others, cluster.ControlledBy(r.pods[ordinal])...)
	case policy.WhenDeleted == deleted:
		return append(others, cluster.ControlledBy(r.set)...)
	}
	return others
}
