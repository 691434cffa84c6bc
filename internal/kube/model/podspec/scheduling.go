package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func (c *checker) scheduling(at *field.Path) {
	e, spec := c.Errors, c.spec
	e.Add(metavalidation.ValidateLabels(spec.NodeSelector, at.Child("nodeSelector"))...)
	if spec.Affinity != nil {
		c.affinity(at.Child("affinity"), spec.Affinity)
	}
	gates := seen[string]{}
	for i, gate := range spec.SchedulingGates {
		at := at.Child("schedulingGates").Index(i)
		e.Invalid(at, gate.Name, content.IsLabelKey(gate.Name)...)
		if gates.again(gate.Name) {
			e.Duplicate(at, gate.Name)
		}
	}
	if len(spec.TopologySpreadConstraints) > 0 {
		c.spread(at.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	}
	optional(e, at, "nodeName", spec.NodeName, validation.IsDNS1123Subdomain)
	Tolerations(e, at.Child("tolerations"), spec.Tolerations)
	optional(e, at, "priorityClassName", spec.PriorityClassName, validation.IsDNS1123Subdomain)
	if spec.PreemptionPolicy != nil {
		choice(e, at, "preemptionPolicy", *spec.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	}
}

// Tolerations checks a list of tolerations.
func Tolerations(e *kind.Errors, list *field.Path, tolerations []corev1.Toleration) {
	for i, t := range tolerations {
		at := list.Index(i)
		optional(e, at, "key", t.Key, content.IsLabelKey)
		if t.Key == "" && t.Operator != corev1.TolerationOpExists {
			e.Invalid(at.Child("operator"), t.Operator, "operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			e.Invalid(at.Child("effect"), t.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
		switch t.Operator {
		case corev1.TolerationOpEqual, "":
			if details := content.IsLabelValue(t.Value); len(details) > 0 {
				e.Invalid(at.Child("operator"), t.Value, strings.Join(details, ";"))
			}
		case corev1.TolerationOpExists:
			if t.Value != "" {
				e.Invalid(at.Child("operator"), t.Value, "value must be empty when `operator` is 'Exists'")
			}
		default:
			supported := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}
			if (t.Operator == corev1.TolerationOpLt || t.Operator == corev1.TolerationOpGt) && level.AtLeast(35) {
				supported = append(supported, corev1.TolerationOpLt, corev1.TolerationOpGt) // Listed, although their gate is off.
			}
			e.Add(field.NotSupported(at.Child("operator"), t.Operator, supported))
		}
		if t.Effect != "" {
			choice(e, at, "effect", t.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		}
	}
}

func (c *checker) spread(list *field.Path, constraints []corev1.TopologySpreadConstraint) {
	type pair struct {
		key    string
		action corev1.UnsatisfiableConstraintAction
	}
	remaining := map[pair]int{}
	for _, s := range constraints {
		remaining[pair{s.TopologyKey, s.WhenUnsatisfiable}]++
	}
	for i, s := range constraints {
		at, key := list.Index(i), pair{s.TopologyKey, s.WhenUnsatisfiable}
		formatted(c.Errors, at, "maxSkew", s.MaxSkew, positive)
		if s.TopologyKey == "" {
			c.Required(at.Child("topologyKey"), "can not be empty")
		}
		kind.OneOf(c.Errors, at.Child("whenUnsatisfiable"), s.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if remaining[key]--; remaining[key] > 0 {
			c.Duplicate(at.Child("{topologyKey, whenUnsatisfiable}"), fmt.Sprintf("{%v, %v}", key.key, key.action))
		}
		ifSet(c.Errors, at, "minDomains", s.MinDomains, positive)
		if s.MinDomains != nil && s.WhenUnsatisfiable != corev1.DoNotSchedule {
			c.Invalid(at.Child("minDomains"), s.MinDomains, fmt.Sprintf("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not %s", s.WhenUnsatisfiable))
		}
		choiceIfSet(c.Errors, at, "nodeAffinityPolicy", s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		choiceIfSet(c.Errors, at, "nodeTaintsPolicy", s.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		labelKeys(c.Errors, at, s.MatchLabelKeys, nil, s.LabelSelector)
		LabelSelector(c.waivable(spreadSelector), at.Child("labelSelector"), s.LabelSelector)
	}
}

func positive(n int32) []string { return unless(n > 0, "must be greater than zero") }
