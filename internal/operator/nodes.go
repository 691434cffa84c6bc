package operator

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/plan"
)

func (r *round) nodeState(ctx context.Context, name string) (plan.NodeState, error) {
	if name == "" {
		return plan.NodeUp, nil
	}
	var node corev1.Node
	err := r.reader.Get(ctx, client.ObjectKey{Name: name}, &node)
	if apierrors.IsNotFound(err) {
		return plan.NodeGone, nil
	}
	return stateOf(&node), err
}

func stateOf(node *corev1.Node) plan.NodeState {
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }) {
		return plan.NodeGone
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown {
			return plan.NodeUnreachable
		}
	}
	return plan.NodeUp
}

// claimState looks at the volume only if it is in doubt, which it is not while a Pod runs on it.
func (r *round) claimState(ctx context.Context, claim *corev1.PersistentVolumeClaim, inDoubt bool) (plan.ClaimState, error) {
	switch {
	case claim == nil:
		return plan.NoClaim, nil
	case claim.DeletionTimestamp != nil:
		return plan.ClaimDeleted, nil
	case claim.Status.Phase == corev1.ClaimLost || superseded(claim, r.askedOfClaims()):
		return plan.ClaimLost, nil
	case !inDoubt || claim.Spec.VolumeName == "":
		return plan.ClaimHeld, nil
	}
	var volume corev1.PersistentVolume
	if err := r.live.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume); err != nil || !nodeLocal(&volume) {
		return plan.ClaimHeld, client.IgnoreNotFound(err) // Whether a missing volume is lost is for the claim's phase to say.
	}
	reaches, err := nodeaffinity.NewNodeSelector(volume.Spec.NodeAffinity.Required)
	if err != nil {
		return plan.ClaimHeld, err
	}
	var nodes corev1.NodeList
	if err := r.reader.List(ctx, &nodes); err != nil {
		return plan.ClaimHeld, err
	}
	if slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return stateOf(&n) != plan.NodeGone && reaches.Match(&n) }) {
		return plan.ClaimHeld, nil
	}
	return plan.ClaimLost, nil
}

// nodeLocal reports whether a volume ends with its nodes. One that is tied to a zone waits for the zone's next node.
func nodeLocal(volume *corev1.PersistentVolume) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return false
	}
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		onNode := slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			label := strings.ToLower(e.Key[strings.LastIndex(e.Key, "/")+1:])
			return strings.Contains(label, "host") || strings.Contains(label, "node")
		})
		if !onNode && len(term.MatchFields) == 0 {
			return false
		}
	}
	return true
}
