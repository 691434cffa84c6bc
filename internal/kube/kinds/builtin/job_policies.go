package builtin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	maxJobPolicyRules      = 20
	maxJobExitCodes        = 255
	maxJobPodConditions    = 20
	maxSucceededIndexBytes = 64 << 10
)

func checkPodFailurePolicy(e *kind.Errors, list *field.Path, spec *batchv1.JobSpec) {
	checkCount(e, list, len(spec.PodFailurePolicy.Rules), maxJobPolicyRules)
	containers := sets.New[string]()
	for _, c := range slices.Concat(spec.Template.Spec.Containers, spec.Template.Spec.InitContainers) {
		containers.Insert(c.Name)
	}
	for i, rule := range spec.PodFailurePolicy.Rules {
		at := list.Index(i)
		requireListed(e, at.Child("action"), rule.Action, batchv1.PodFailurePolicyActionCount, batchv1.PodFailurePolicyActionFailIndex,
			batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionIgnore)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			e.Invalid(at.Child("action"), rule.Action, "requires the backoffLimitPerIndex to be set")
		}
		if rule.OnExitCodes != nil {
			checkExitCodes(e, at.Child("onExitCodes"), rule.OnExitCodes, containers)
		}
		checkCount(e, at.Child("onPodConditions"), len(rule.OnPodConditions), maxJobPodConditions)
		for j, pattern := range rule.OnPodConditions {
			at := at.Child("onPodConditions").Index(j)
			checkFormat(e, at.Child("type"), pattern.Type, content.IsLabelKey)
			requireListed(e, at.Child("status"), pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
		switch kind.CountTrue(rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0) {
		case 0:
			e.Invalid(at, field.OmitValueType{}, "specifying one of OnExitCodes and OnPodConditions is required")
		case 2:
			e.Invalid(at, field.OmitValueType{}, "specifying both OnExitCodes and OnPodConditions is not supported")
		}
	}
}

// requireListed is requireOneOf, but names the choices for a missing value too.
func requireListed[S ~string](e *kind.Errors, at *field.Path, value S, allowed ...S) {
	if value == "" {
		e.Required(at, fmt.Sprintf("valid values: %q", allowed))
	} else {
		kind.OneOf(e, at, value, allowed...)
	}
}

func checkExitCodes(e *kind.Errors, at *field.Path, codes *batchv1.PodFailurePolicyOnExitCodesRequirement, containers sets.Set[string]) {
	requireListed(e, at.Child("operator"), codes.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	if name := codes.ContainerName; name != nil && !containers.Has(*name) {
		e.Invalid(at.Child("containerName"), *name, "must be one of the container or initContainer names in the pod template")
	}
	values, seen := at.Child("values"), sets.New[int32]()
	if len(codes.Values) == 0 {
		e.Invalid(values, codes.Values, "at least one value is required")
	}
	checkCount(e, values, len(codes.Values), maxJobExitCodes)
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			e.Invalid(values.Index(i), code, "must not be 0 for the In operator")
		}
		checkUnique(e, values.Index(i), code, seen)
	}
	if !slices.IsSorted(codes.Values) {
		e.Invalid(values, codes.Values, "must be ordered")
	}
}

func checkSuccessPolicy(e *kind.Errors, list *field.Path, rules []batchv1.SuccessPolicyRule, completions int32) {
	if len(rules) == 0 {
		e.Required(list, "at least one rules must be specified when the successPolicy is specified")
	}
	checkCount(e, list, len(rules), maxJobPolicyRules)
	for i, rule := range rules {
		at, listed := list.Index(i), 0
		if rule.SucceededCount == nil && rule.SucceededIndexes == nil {
			e.Required(at, "at least one of succeededCount or succeededIndexes must be specified")
		}
		if indexes := rule.SucceededIndexes; indexes != nil {
			checkLength(e, at.Child("succeededIndexes"), *indexes, maxSucceededIndexBytes)
			for _, r := range checkIndexes(e, at.Child("succeededIndexes"), "succeededIndexes", *indexes, completions) {
				listed += r.last - r.first + 1
			}
		}
		if count, at := rule.SucceededCount, at.Child("succeededCount"); count != nil {
			e.NonNegative(at, int64(*count))
			if *count > completions {
				e.Invalid(at, *count, fmt.Sprintf("must be less than or equal to %d (the number of specified completions)", completions))
			}
			if rule.SucceededIndexes != nil && int(*count) > listed {
				e.Invalid(at, *count, fmt.Sprintf("must be less than or equal to %d (the number of indexes in the specified succeededIndexes field)", listed))
			}
		}
	}
}

type indexRange struct{ first, last int }

func checkIndexes(e *kind.Errors, at *field.Path, name, text string, completions int32) []indexRange {
	ranges, err := parseIndexes(text, completions)
	if err != nil {
		e.Invalid(at, text, fmt.Sprintf("error parsing %s: %v", name, err))
	}
	return ranges
}

// parseIndexes reads a rising list such as "1,3-5,7".
func parseIndexes(text string, completions int32) (ranges []indexRange, err error) {
	if text == "" {
		return nil, nil
	}
	previous := -1
	for fragment := range strings.SplitSeq(text, ",") {
		bounds := strings.Split(fragment, "-")
		if len(bounds) > 2 {
			return nil, fmt.Errorf("the fragment %q violates the requirement that an index interval can have at most two parts separated by '-'", fragment)
		}
		var r indexRange
		for i, bound := range bounds {
			index, err := strconv.Atoi(bound)
			switch {
			case err != nil:
				return nil, fmt.Errorf("cannot convert string to integer for index: %q", bound)
			case index >= int(completions):
				return nil, fmt.Errorf("too large index: %q", bound)
			case index <= previous:
				return nil, fmt.Errorf("non-increasing order, previous: %d, current: %d", previous, index)
			case i == 0:
				r.first = index
			}
			r.last, previous = index, index
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}
