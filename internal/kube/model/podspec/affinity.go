package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (c *checker) affinity(at *field.Path, a *corev1.Affinity) {
	if node := a.NodeAffinity; node != nil {
		at := at.Child("nodeAffinity")
		if selector := node.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			nodeSelector(c.Errors, c.waivable(nodeAffinityValues), at.Child(requiredTerms), selector)
		}
		for i, term := range node.PreferredDuringSchedulingIgnoredDuringExecution {
			at := at.Child(preferredTerms).Index(i)
			formatted(c.Errors, at, "weight", term.Weight, weight)
			// A preference for a value that no label can have does no harm.
			nodeSelectorTerm(c.Errors, &kind.Errors{}, at.Child("preference"), term.Preference)
		}
	}
	if pod := a.PodAffinity; pod != nil {
		c.podAffinity(at.Child("podAffinity"), pod)
	}
	if pod := a.PodAntiAffinity; pod != nil {
		c.podAffinity(at.Child("podAntiAffinity"), (*corev1.PodAffinity)(pod))
	}
}

func weight(n int32) []string { return unless(1 <= n && n <= 100, "must be in the range 1-100") }

// NodeSelector checks a selector of nodes.
func NodeSelector(e *kind.Errors, at *field.Path, selector *corev1.NodeSelector) {
	nodeSelector(e, e, at, selector)
}

// NodeSelectorTerm checks one alternative of a selector of nodes.
func NodeSelectorTerm(e *kind.Errors, at *field.Path, term corev1.NodeSelectorTerm) {
	nodeSelectorTerm(e, e, at, term)
}

// nodeSelector reports malformed label values to badValues, and all else to e.
func nodeSelector(e, badValues *kind.Errors, at *field.Path, selector *corev1.NodeSelector) {
	terms := at.Child("nodeSelectorTerms")
	if len(selector.NodeSelectorTerms) == 0 {
		e.Required(terms, "must have at least one node selector term")
	}
	for i, term := range selector.NodeSelectorTerms {
		nodeSelectorTerm(e, badValues, terms.Index(i), term)
	}
}

func nodeSelectorTerm(e, badValues *kind.Errors, term *field.Path, t corev1.NodeSelectorTerm) {
	for i, r := range t.MatchExpressions {
		at := term.Child("matchExpressions").Index(i)
		values := at.Child("values")
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			if len(r.Values) == 0 {
				e.Required(values, "must be specified when `operator` is 'In' or 'NotIn'")
			}
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				e.Forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if len(r.Values) != 1 {
				e.Required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'")
			}
		default:
			e.Invalid(at.Child("operator"), r.Operator, "not a valid selector operator")
		}
		formatted(e, at, "key", r.Key, content.IsLabelKey)
		for j, value := range r.Values {
			badValues.Invalid(values.Index(j), value, content.IsLabelValue(value)...)
		}
	}
	for i, r := range t.MatchFields {
		at := term.Child("matchFields").Index(i)
		if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
			e.Invalid(at.Child("operator"), r.Operator, "not a valid selector operator")
		} else if len(r.Values) != 1 {
			e.Required(at.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
		}
		if r.Key != metav1.ObjectNameField {
			e.Invalid(at.Child("key"), r.Key, "not a valid field selector key")
			continue
		}
		for j, name := range r.Values {
			e.Invalid(at.Child("values").Index(j), name, validation.IsDNS1123Subdomain(name)...)
		}
	}
}

func (c *checker) podAffinity(at *field.Path, a *corev1.PodAffinity) {
	for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		c.podAffinityTerm(at.Child(requiredTerms).Index(i), &a.RequiredDuringSchedulingIgnoredDuringExecution[i])
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.Child(preferredTerms).Index(i)
		formatted(c.Errors, at, "weight", term.Weight, weight)
		c.podAffinityTerm(at.Child("podAffinityTerm"), &term.PodAffinityTerm)
	}
}

func (c *checker) podAffinityTerm(at *field.Path, term *corev1.PodAffinityTerm) {
	c.labelSelector(at.Child("labelSelector"), term.LabelSelector)
	c.labelSelector(at.Child("namespaceSelector"), term.NamespaceSelector)
	for _, name := range term.Namespaces {
		formatted(c.Errors, at, "namespace", name, validation.IsDNS1123Label)
	}
	labelKeys(c.Errors, at, term.MatchLabelKeys, term.MismatchLabelKeys, term.LabelSelector)
	if term.TopologyKey == "" {
		c.Required(at.Child("topologyKey"), "can not be empty")
	}
	formatted(c.Errors, at, "topologyKey", term.TopologyKey, content.IsLabelKey)
}

// LabelSelector checks a selector, which may be nil.
func LabelSelector(e *kind.Errors, at *field.Path, selector *metav1.LabelSelector) {
	e.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, at)...)
}

// labelSelector is LabelSelector with the check of values as a young rule.
func (c *checker) labelSelector(at *field.Path, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	c.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{AllowInvalidLabelValueInSelector: true}, at)...)
	for i, r := range selector.MatchExpressions {
		for j, value := range r.Values {
			c.waivable(selectorValues).Invalid(at.Child("matchExpressions").Index(i).Child("values").Index(j), value, content.IsLabelValue(value)...)
		}
	}
}

// labelKeys checks the keys whose values a selector takes from the Pod's own labels.
func labelKeys(e *kind.Errors, at *field.Path, match, mismatch []string, selector *metav1.LabelSelector) {
	if len(match)+len(mismatch) == 0 {
		return
	}
	check := func(name string, keys []string) {
		if len(keys) > 0 && selector == nil {
			e.Forbidden(at.Child(name), "must not be specified when labelSelector is not set")
			return
		}
		for i, key := range keys {
			e.Invalid(at.Child(name).Index(i), key, content.IsLabelKey(key)...)
		}
	}
	check("matchLabelKeys", match)
	check("mismatchLabelKeys", mismatch)

	position, mismatched := map[string]int{}, seen[string]{}
	for _, key := range mismatch {
		mismatched[key] = true
	}
	for i, key := range match {
		position[key] = i
	}
	if selector != nil {
		// MergeLabelKeys has added each key once, so only a second mention is the user's.
		mentioned := seen[string]{}
		for key := range selector.MatchLabels {
			mentioned[key] = true
		}
		for _, r := range selector.MatchExpressions {
			if i, matched := position[r.Key]; mentioned.again(r.Key) && matched {
				e.Invalid(at.Index(i), r.Key, "exists in both matchLabelKeys and labelSelector")
			}
		}
	}
	for i, key := range match {
		if mismatched[key] {
			e.Invalid(at.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

// MergeLabelKeys writes a new Pod's own labels into the selectors that ask for them.
func MergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, set := pod.Labels[key]; set && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	mergeTerm := func(term corev1.PodAffinityTerm) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, s := range pod.Spec.TopologySpreadConstraints {
		merge(s.LabelSelector, s.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
	if pod.Spec.Affinity == nil {
		return
	}
	for _, a := range []*corev1.PodAffinity{pod.Spec.Affinity.PodAffinity, (*corev1.PodAffinity)(pod.Spec.Affinity.PodAntiAffinity)} {
		if a == nil {
			continue
		}
		for _, term := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			mergeTerm(term)
		}
		for _, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			mergeTerm(term.PodAffinityTerm)
		}
	}
}
