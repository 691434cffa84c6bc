package builtin

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

func podDisruptionBudgets() *kind.Resource {
	type pdb = *policyv1.PodDisruptionBudget
	return kind.Single(kind.Spec[pdb]{
		GroupVersion: policyv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "poddisruptionbudgets", Short: []string{"pdb"}, Namespaced: true},
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true, ValidName: nameIsPathSegment},
		Generation:   specChanged[pdb],
		Rules:        rulesWithStatus(validateBudget, nil),
		Table: kind.Columns(
			kind.Name[pdb](),
			kind.Text("Min Available", func(b pdb) string { return budgetShare(b.Spec.MinAvailable) }).About("The minimum number of pods that must be available."),
			kind.Text("Max Unavailable", func(b pdb) string { return budgetShare(b.Spec.MaxUnavailable) }).About("The maximum number of pods that may be unavailable."),
			kind.Int("Allowed Disruptions", func(b pdb) int32 { return b.Status.DisruptionsAllowed }).About("Calculated number of pods that may be disrupted at this time."),
			kind.Age[pdb](),
		),
		Subresources: []kind.Subresource{statusView(validateBudgetStatus)},
	})
}

func budgetShare(share *intstr.IntOrString) string {
	if share == nil {
		return "N/A"
	}
	return share.String()
}

func validateBudget(e *kind.Errors, b, old *policyv1.PodDisruptionBudget) {
	spec := &b.Spec
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		e.Invalid(specPath, spec, "minAvailable and maxUnavailable cannot be both set")
	}
	if spec.MinAvailable != nil {
		checkPortion(e, specPath.Child("minAvailable"), spec.MinAvailable)
	}
	if spec.MaxUnavailable != nil {
		checkPortion(e, specPath.Child("maxUnavailable"), spec.MaxUnavailable)
	}
	// A stored selector may be older than the check of its values.
	if old == nil || !same(spec.Selector, old.Spec.Selector) {
		checkSelector(e, specPath.Child("selector"), spec.Selector)
	}
	if policy := spec.UnhealthyPodEvictionPolicy; policy != nil {
		kind.OneOf(e, specPath.Child("unhealthyPodEvictionPolicy"), *policy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
	}
}

func validateBudgetStatus(e *kind.Errors, b, _ *policyv1.PodDisruptionBudget) {
	s := &b.Status
	checkConditions(e, statusPath.Child("conditions"), s.Conditions)
	checkTallies(e, statusPath,
		tallyOf("disruptionsAllowed", s.DisruptionsAllowed),
		tallyOf("currentHealthy", s.CurrentHealthy),
		tallyOf("desiredHealthy", s.DesiredHealthy),
		tallyOf("expectedPods", s.ExpectedPods))
}
