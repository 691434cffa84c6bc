package podspec

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const fixedSpec = "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`," +
	"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)," +
	"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"

// changedPod checks a Pod that replaces old, short of what may change.
func (o Options) changedPod(e *kind.Errors, pod, old *corev1.Pod) {
	c := &checker{Errors: e, Options: o}
	c.pod(pod)
	c.settle(func(c *checker) { c.pod(old) })
	fixedAnnotations(e, pod.Annotations, old.Annotations)
}

// PodUpdate checks an update of a Pod, which may change little of its spec.
func (o Options) PodUpdate(e *kind.Errors, pod, old *corev1.Pod) {
	if Same(&pod.Spec, &old.Spec) {
		c := &checker{Errors: e, Options: o}
		c.podMetadata(&pod.ObjectMeta, &pod.Spec)
		c.settle(func(c *checker) { c.podMetadata(&old.ObjectMeta, &old.Spec) })
		fixedAnnotations(e, pod.Annotations, old.Annotations)
		return
	}
	o.changedPod(e, pod, old)

	// rest is the new spec with every allowed change undone.
	at, rest := field.NewPath("spec"), pod.Spec
	var ok bool
	if rest.Containers, ok = withOldImages(e, at.Child("containers"), rest.Containers, old.Spec.Containers); !ok {
		return
	}
	if rest.InitContainers, ok = withOldImages(e, at.Child("initContainers"), rest.InitContainers, old.Spec.InitContainers); !ok {
		return
	}
	if !deadlineOnlyShortens(e, at.Child("activeDeadlineSeconds"), rest.ActiveDeadlineSeconds, old.Spec.ActiveDeadlineSeconds) {
		return
	}
	tolerationsOnlyGrow(e, at.Child("tolerations"), rest.Tolerations, old.Spec.Tolerations)
	gatesOnlyShrink(e, at.Child("schedulingGates"), rest.SchedulingGates, old.Spec.SchedulingGates)
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = old.Spec.ActiveDeadlineSeconds, old.Spec.Tolerations, old.Spec.SchedulingGates
	if len(old.Spec.SchedulingGates) > 0 {
		placementOnlyNarrows(e, at, &rest, &old.Spec)
	}
	if !Same(&rest, &old.Spec) {
		e.Forbidden(at, fixedSpec+"\n"+diff.Diff(old.Spec, rest))
	}
}

func withOldImages(e *kind.Errors, at *field.Path, containers, old []corev1.Container) ([]corev1.Container, bool) {
	if len(containers) != len(old) {
		e.Forbidden(at, "pod updates may not add or remove containers")
		return nil, false
	}
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return containers, true
}

// deadlineOnlyShortens says whether the update is worth checking further.
func deadlineOnlyShortens(e *kind.Errors, at *field.Path, seconds, old *int64) bool {
	switch {
	case seconds == nil:
		if old != nil {
			e.Invalid(at, seconds, "must not update from a positive integer to nil value")
		}
		return true
	case *seconds < 0 || *seconds > math.MaxInt32:
		e.Invalid(at, *seconds, validation.InclusiveRangeError(0, math.MaxInt32))
		return false
	case old != nil && *seconds > *old:
		e.Invalid(at, *seconds, "must be less than or equal to previous value")
		return false
	}
	return true
}

func tolerationsOnlyGrow(e *kind.Errors, at *field.Path, tolerations, old []corev1.Toleration) {
	kept := seen[corev1.Toleration]{}
	for _, t := range tolerations {
		t.TolerationSeconds = nil
		kept[t] = true
	}
	for _, t := range old {
		if t.TolerationSeconds = nil; !kept[t] {
			e.Forbidden(at, "existing toleration can not be modified except its tolerationSeconds")
			return
		}
	}
}

func gatesOnlyShrink(e *kind.Errors, at *field.Path, gates, old []corev1.PodSchedulingGate) {
	had := seen[string]{}
	for _, gate := range old {
		had[gate.Name] = true
	}
	for i, gate := range gates {
		if !had[gate.Name] {
			e.Forbidden(at.Index(i).Child("name"), fmt.Sprintf("only deletion is allowed, but found new scheduling gate '%s'", gate.Name))
		}
	}
}

// placementOnlyNarrows lets a gated Pod be confined to fewer nodes, and undoes that change in rest.
func placementOnlyNarrows(e *kind.Errors, at *field.Path, rest, old *corev1.PodSpec) {
	for key, value := range old.NodeSelector {
		if now, kept := rest.NodeSelector[key]; !kept || now != value {
			e.Invalid(at.Child("nodeSelector"), rest.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
			break
		}
	}
	rest.NodeSelector = old.NodeSelector

	var affinity, oldAffinity corev1.Affinity
	if rest.Affinity != nil {
		affinity = *rest.Affinity
	}
	if old.Affinity != nil {
		oldAffinity = *old.Affinity
	}
	if equal(affinity.NodeAffinity, oldAffinity.NodeAffinity) {
		return
	}
	termsOnlyNarrow(e, at.Child("affinity", "nodeAffinity", requiredTerms, "nodeSelectorTerms"), nodeTerms(affinity.NodeAffinity), nodeTerms(oldAffinity.NodeAffinity))
	affinity.NodeAffinity = oldAffinity.NodeAffinity
	rest.Affinity = &affinity
	if old.Affinity == nil && affinity == (corev1.Affinity{}) {
		rest.Affinity = nil
	}
}

func nodeTerms(a *corev1.NodeAffinity) []corev1.NodeSelectorTerm {
	if a == nil || a.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// termsOnlyNarrow allows more requirements in a term, but no more terms: those are alternatives.
func termsOnlyNarrow(e *kind.Errors, at *field.Path, terms, old []corev1.NodeSelectorTerm) {
	if len(old) > 0 && len(terms) != len(old) {
		e.Invalid(at, terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
		return
	}
	extends := func(list, old []corev1.NodeSelectorRequirement) bool {
		return len(list) >= len(old) && equal(list[:len(old)], old)
	}
	for i, was := range old {
		term := terms[i]
		// An empty term matches no node, so adding to it would widen the choice.
		widened := len(was.MatchExpressions)+len(was.MatchFields) == 0 && len(term.MatchExpressions)+len(term.MatchFields) > 0
		if widened || !extends(term.MatchExpressions, was.MatchExpressions) || !extends(term.MatchFields, was.MatchFields) {
			e.Invalid(at.Index(i), term, "only additions are allowed (no mutations or deletions)")
		}
	}
}

// EphemeralUpdate checks a write to a Pod's ephemeral containers, which can only be added.
func (o Options) EphemeralUpdate(e *kind.Errors, pod, old *corev1.Pod) {
	o.changedPod(e, pod, old)
	if isMirror(pod) {
		e.List = field.ErrorList{field.Forbidden(field.NewPath(""), "static pods do not support ephemeral containers")}
		return
	}
	at := field.NewPath("spec", "ephemeralContainers")
	byName := map[string]*corev1.EphemeralContainer{}
	for i, c := range pod.Spec.EphemeralContainers {
		byName[c.Name] = &pod.Spec.EphemeralContainers[i]
	}
	for _, was := range old.Spec.EphemeralContainers {
		if now := byName[was.Name]; now == nil {
			e.Forbidden(at, fmt.Sprintf("existing ephemeral containers %q may not be removed\n", was.Name))
		} else if !Same(now, &was) {
			e.Forbidden(at, fmt.Sprintf("existing ephemeral containers %q may not be changed\n%s", was.Name, diff.Diff(was, *now)))
		}
	}
}
