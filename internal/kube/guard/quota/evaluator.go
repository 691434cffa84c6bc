package quota

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/admission"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
)

type scope = corev1.ScopedResourceSelectorRequirement

// A meter says what a kind's objects use besides their number. Every part is optional.
type meter struct {
	// alias is a second name for the number.
	alias  corev1.ResourceName
	tracks func(corev1.ResourceName) bool
	usage  func(runtime.Object) corev1.ResourceList
	// rechecks reports whether an update can change the usage or the scope.
	rechecks func(admission.Attributes) bool
	inScope  func(runtime.Object, scope) bool
	// requires refuses an object that doesn't state its use of what is limited.
	requires func([]corev1.ResourceName, runtime.Object) error
}

func meterOf(r schema.GroupResource) meter {
	switch r.String() {
	case "pods":
		return meter{tracks: tracksPods, usage: podUsage, rechecks: rechecksPod, inScope: podInScope, requires: podStates}
	case "services":
		return meter{alias: corev1.ResourceServices, tracks: tracksServices, usage: serviceUsage, rechecks: isWhole}
	case "persistentvolumeclaims":
		return meter{tracks: tracksVolumeClaims, usage: volumeClaimUsage, rechecks: rechecksVolumeClaim, inScope: volumeClaimInScope}
	case "resourceclaims.resource.k8s.io":
		return meter{tracks: tracksDevices, usage: deviceUsage}
	case "configmaps", "replicationcontrollers", "resourcequotas", "secrets":
		return meter{alias: corev1.ResourceName(r.Resource)}
	}
	return meter{}
}

// uncounted is true of what is namespaced to admission, but is not stored there or soon goes by itself.
func uncounted(r schema.GroupResource) bool {
	switch r.Group {
	case "":
		return r.Resource == "events" || r.Resource == "bindings" || r.Resource == "namespaces"
	case "events.k8s.io", "authorization.k8s.io":
		return true
	}
	return false
}

func isWhole(a admission.Attributes) bool { return a.GetSubresource() == "" }

func number(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// An evaluator is a meter in the form that the library takes.
type evaluator struct {
	meter
	resource schema.GroupResource
	count    corev1.ResourceName
	// complete, if set, adds the usage that depends on other objects.
	complete func(runtime.Object, corev1.ResourceList) error
}

func evaluatorFor(r schema.GroupResource) *evaluator {
	return &evaluator{meter: meterOf(r), resource: r, count: generic.ObjectCountQuotaResourceNameFor(r)}
}

func (e *evaluator) GroupResource() schema.GroupResource { return e.resource }

func (e *evaluator) Handles(a admission.Attributes) bool {
	if a.GetOperation() == admission.Create {
		return isWhole(a)
	}
	return e.rechecks != nil && e.rechecks(a)
}

func (e *evaluator) Constraints(required []corev1.ResourceName, obj runtime.Object) error {
	if e.requires == nil {
		return nil
	}
	return e.requires(required, obj)
}

func (e *evaluator) MatchingResources(names []corev1.ResourceName) []corev1.ResourceName {
	return slices.DeleteFunc(slices.Clone(names), func(name corev1.ResourceName) bool { return !e.matches(name) })
}

func (e *evaluator) matches(name corev1.ResourceName) bool {
	return name == e.count || name == e.alias || e.tracks != nil && e.tracks(name)
}

func (e *evaluator) within(s scope, obj runtime.Object) (bool, error) {
	if e.inScope == nil {
		return false, nil
	}
	// kube-apiserver reads a scope as a label selector, and admits nothing that the scope is about if it isn't one.
	if _, isPod := obj.(*corev1.Pod); isPod == (s.ScopeName == corev1.ResourceQuotaScopePriorityClass) && len(s.Values) > 0 {
		if _, err := labels.NewRequirement(string(s.ScopeName), selection.In, s.Values); err != nil {
			return false, fmt.Errorf("failed to parse and convert selector: %w", err)
		}
	}
	return e.inScope(obj, s), nil
}

func (e *evaluator) Matches(q *corev1.ResourceQuota, obj runtime.Object) (bool, error) {
	return generic.Matches(q, obj, e.MatchingResources, e.within)
}

func (e *evaluator) MatchingScopes(obj runtime.Object, scopes []scope) ([]scope, error) {
	return slices.DeleteFunc(slices.Clone(scopes), func(s scope) bool { return e.inScope == nil || !e.inScope(obj, s) }), nil
}

func (e *evaluator) UncoveredQuotaScopes(limited, covered []scope) ([]scope, error) {
	return slices.DeleteFunc(slices.Clone(limited), func(s scope) bool {
		return slices.ContainsFunc(covered, func(c scope) bool { return c.ScopeName == s.ScopeName })
	}), nil
}

func (e *evaluator) Usage(obj runtime.Object) (corev1.ResourceList, error) {
	used := e.usageOf(obj)
	if e.complete == nil {
		return used, nil
	}
	return used, e.complete(obj, used)
}

func (e *evaluator) usageOf(obj runtime.Object) corev1.ResourceList {
	used := corev1.ResourceList{}
	if e.usage != nil {
		used = e.usage(obj)
	}
	used[e.count] = number(1)
	if e.alias != "" {
		used[e.alias] = number(1)
	}
	return used
}

// UsageStats is for the library's own controller. Admission never calls it, and recounts go by a Tally.
func (e *evaluator) UsageStats(quota.UsageStatsOptions) (quota.UsageStats, error) {
	return quota.UsageStats{}, errors.ErrUnsupported
}

// selects reports whether a scope takes an object of that class. An object without a class has "".
func selects(s scope, class string) bool {
	switch s.Operator {
	case corev1.ScopeSelectorOpExists:
		return class != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	case corev1.ScopeSelectorOpIn:
		return class != "" && slices.Contains(s.Values, class)
	}
	return class == "" || !slices.Contains(s.Values, class)
}
