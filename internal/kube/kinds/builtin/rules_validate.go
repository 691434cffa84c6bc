package builtin

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// The roots of most paths. A path never changes, so they can be shared.
var (
	metadataPath = field.NewPath("metadata")
	specPath     = field.NewPath("spec")
	statusPath   = field.NewPath("status")
)

// checkFormat reports what a format check, such as validation.IsDNS1123Label, finds in value.
func checkFormat[S ~string](e *kind.Errors, at *field.Path, value S, format func(string) []string) {
	e.Invalid(at, value, format(string(value))...)
}

// requireFormat is checkFormat for a field that may not be empty.
func requireFormat[S ~string](e *kind.Errors, at *field.Path, value S, format func(string) []string) {
	if value == "" {
		e.Required(at, "")
		return
	}
	checkFormat(e, at, value, format)
}

// requireOneOf is kind.OneOf for a field that is reported as missing when it is empty.
func requireOneOf[S ~string](e *kind.Errors, at *field.Path, value S, allowed ...S) {
	if value == "" {
		e.Required(at, "")
		return
	}
	kind.OneOf(e, at, value, allowed...)
}

// checkPort reports a number that is no port.
func checkPort(e *kind.Errors, at *field.Path, port int32) {
	e.Invalid(at, port, validation.IsValidPortNum(int(port))...)
}

// checkCount reports a list with more than limit items.
func checkCount(e *kind.Errors, at *field.Path, count, limit int) (fits bool) {
	if count > limit {
		e.Add(field.TooMany(at, count, limit))
	}
	return count <= limit
}

// checkLength reports a text of more than limit bytes.
func checkLength(e *kind.Errors, at *field.Path, text string, limit int) {
	if len(text) > limit {
		e.Add(field.TooLong(at, "", limit))
	}
}

// checkUnique reports a value that is in seen, and adds it.
func checkUnique[V comparable](e *kind.Errors, at *field.Path, value V, seen sets.Set[V]) {
	if seen.Has(value) {
		e.Duplicate(at, value)
	}
	seen.Insert(value)
}

// checkLabels reports bad keys and values in a set of labels.
func checkLabels(e *kind.Errors, at *field.Path, labels map[string]string) {
	e.Add(metavalidation.ValidateLabels(labels, at)...)
}

// checkSelector reports what is wrong with a label selector, which may be nil.
func checkSelector(e *kind.Errors, at *field.Path, selector *metav1.LabelSelector) {
	e.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, at)...)
}

// checkConditions reports what is wrong with a list of standard conditions.
func checkConditions(e *kind.Errors, at *field.Path, conditions []metav1.Condition) {
	if level.AtLeast(37) {
		e.Add(metavalidation.ValidateConditions(conditions, at)...)
		return
	}
	const maxReason, maxMessage = 1 << 10, 32 << 10
	types := sets.New[string]()
	for i, c := range conditions {
		at := at.Index(i)
		checkUnique(e, at.Child("type"), c.Type, types)
		checkFormat(e, at.Child("type"), c.Type, content.IsLabelKey)
		kind.OneOf(e, at.Child("status"), c.Status, metav1.ConditionFalse, metav1.ConditionTrue, metav1.ConditionUnknown)
		if c.ObservedGeneration < 0 {
			e.Invalid(at.Child("observedGeneration"), c.ObservedGeneration, "must be greater than or equal to zero")
		}
		if c.LastTransitionTime.IsZero() {
			e.Required(at.Child("lastTransitionTime"), "")
		}
		requireFormat(e, at.Child("reason"), c.Reason, metavalidation.IsValidConditionReason)
		checkLength(e, at.Child("reason"), c.Reason, maxReason)
		checkLength(e, at.Child("message"), c.Message, maxMessage)
	}
}

// checkOptional is checkFormat for a field that may be left out.
func checkOptional[S ~string](e *kind.Errors, at *field.Path, value *S, format func(string) []string) {
	if value != nil {
		checkFormat(e, at, *value, format)
	}
}

// checkIfSet is checkFormat for a field that may be empty.
func checkIfSet[S ~string](e *kind.Errors, at *field.Path, value S, format func(string) []string) {
	if value != "" {
		checkFormat(e, at, value, format)
	}
}

// requireText reports an empty text.
func requireText[S ~string](e *kind.Errors, at *field.Path, value S) {
	if value == "" {
		e.Required(at, "")
	}
}

// nameIsPathSegment is the ValidName of a kind whose names need only fit in a URL.
func nameIsPathSegment(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

// nameIsLongName is the default ValidName, but from 1.35 it judges a prefix only by the name that is made of it.
func nameIsLongName(name string, prefix bool) []string {
	if prefix && level.AtLeast(35) {
		return nil
	}
	return apivalidation.NameIsDNSSubdomain(name, prefix)
}

// requireItems reports an empty list.
func requireItems[V any](e *kind.Errors, at *field.Path, items []V) {
	if len(items) == 0 {
		e.Required(at, "")
	}
}

// checkJoined reports what a format check has found as one fault.
func checkJoined(e *kind.Errors, at *field.Path, shown string, faults []string, prefix string) {
	if len(faults) > 0 {
		e.Invalid(at, shown, prefix+strings.Join(faults, ","))
	}
}
