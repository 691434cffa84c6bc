package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type resourceQuota = corev1.ResourceQuota

func resourceQuotas() *kind.Resource {
	return kind.Single(kind.Spec[*resourceQuota]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "resourcequotas", Short: []string{"quota"}, Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default: func(q *resourceQuota) {
			podspec.RoundUp(q.Spec.Hard)
			podspec.RoundUp(q.Status.Hard)
			podspec.RoundUp(q.Status.Used)
		},
		Rules: rulesWithStatus(validateResourceQuota, warnResourceQuota),
		Table: kind.Columns(
			kind.Name[*resourceQuota](),
			kind.Text("Request", func(q *resourceQuota) string { return quotaUsage(q, false) }).
				About("Request represents a minimum amount of cpu/memory that a container may consume."),
			kind.Text("Limit", func(q *resourceQuota) string { return quotaUsage(q, true) }).
				About("Limits control the maximum amount of cpu/memory that a container may use independent of contention on the node."),
			kind.Age[*resourceQuota](),
		),
		Subresources: []kind.Subresource{statusView(func(e *kind.Errors, q, _ *resourceQuota) {
			checkQuotaList(e, statusPath.Child("hard"), q.Status.Hard)
			checkQuotaList(e, statusPath.Child("used"), q.Status.Used)
		})},
	})
}

func quotaUsage(q *resourceQuota, limits bool) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		if strings.HasPrefix(string(name), "limits.") == limits {
			items = append(items, fmt.Sprintf("%s: %s/%s", name, new(q.Status.Used[name]), new(q.Status.Hard[name])))
		}
	}
	return strings.Join(items, ", ")
}

func checkQuotaList(e *kind.Errors, at *field.Path, list corev1.ResourceList) {
	for name, quantity := range list {
		at, before := at.Key(string(name)), len(e.List)
		podspec.ResourceName(e, at, name)
		if name == corev1.ResourceStorage || len(e.List) > before && !strings.Contains(string(name), "/") {
			e.Invalid(at, name, "must be a standard resource for quota")
		}
		podspec.Quantity(e, at, name, quantity)
	}
}

func validateResourceQuota(e *kind.Errors, q, old *resourceQuota) {
	checkQuotaList(e, specPath.Child("hard"), q.Spec.Hard)
	checkQuotaScopes(e, specPath.Child("scopes"), specPath.Child("scopes"), q.Spec.Scopes, q.Spec.Hard)
	if selector := q.Spec.ScopeSelector; selector != nil {
		at := specPath.Child("scopeSelector", "matchExpressions")
		scopes := mapped(selector.MatchExpressions, func(r corev1.ScopedResourceSelectorRequirement) corev1.ResourceQuotaScope { return r.ScopeName })
		checkQuotaScopes(e, at, at.Child("scopeName"), scopes, q.Spec.Hard)
		checkScopesAgree(e, at, scopes)
		for _, requirement := range selector.MatchExpressions {
			checkScopeRequirement(e, at, requirement)
		}
	}
	checkScopesAgree(e, specPath.Child("scopes"), q.Spec.Scopes)
	if old != nil && !sets.New(q.Spec.Scopes...).Equal(sets.New(old.Spec.Scopes...)) {
		e.Invalid(specPath.Child("scopes"), q.Spec.Scopes, "field is immutable")
	}
}

// scopeResources returns the standard resources that a scope can limit, or nil if there is no such scope.
func scopeResources(scope corev1.ResourceQuotaScope) []corev1.ResourceName {
	switch scope {
	case corev1.ResourceQuotaScopeBestEffort:
		return []corev1.ResourceName{"pods"}
	case corev1.ResourceQuotaScopeVolumeAttributesClass:
		return []corev1.ResourceName{"persistentvolumeclaims", "requests.storage"}
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort,
		corev1.ResourceQuotaScopePriorityClass, corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return []corev1.ResourceName{"pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}
	}
	return nil
}

func checkQuotaScopes(e *kind.Errors, at, nameAt *field.Path, scopes []corev1.ResourceQuotaScope, hard corev1.ResourceList) {
	var standard []corev1.ResourceName
	for name := range hard {
		var faults kind.Errors
		if podspec.ResourceName(&faults, at, name); len(faults.List) == 0 && name != corev1.ResourceStorage && !strings.Contains(string(name), "/") {
			standard = append(standard, name)
		}
	}
	for _, scope := range sets.List(sets.New(scopes...)) {
		allowed := scopeResources(scope)
		if allowed == nil {
			e.Invalid(nameAt, scopes, "unsupported scope")
		} else if !sets.New(allowed...).HasAll(standard...) {
			e.Invalid(at, scopes, "unsupported scope applied to resource")
		}
	}
}

func checkScopesAgree(e *kind.Errors, at *field.Path, scopes []corev1.ResourceQuotaScope) {
	set := sets.New(scopes...)
	if set.HasAll(corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort) ||
		set.HasAll(corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating) {
		e.Invalid(at, scopes, "conflicting scopes")
	}
}

func checkScopeRequirement(e *kind.Errors, at *field.Path, r corev1.ScopedResourceSelectorRequirement) {
	namesClass := r.ScopeName == corev1.ResourceQuotaScopePriorityClass || r.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass
	if !namesClass && scopeResources(r.ScopeName) != nil && r.Operator != corev1.ScopeSelectorOpExists {
		e.Invalid(at.Child("operator"), r.Operator, "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, "+
			"ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity")
	}
	switch r.Operator {
	case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
		if len(r.Values) == 0 {
			e.Required(at.Child("values"), "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
		}
	case corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			e.Invalid(at.Child("values"), r.Values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector")
		}
	default:
		e.Invalid(at.Child("operator"), r.Operator, "not a valid selector operator")
	}
}

// warnResourceQuota points out a new quota that allows more to be requested than its limits can cover.
func warnResourceQuota(q, old *corev1.ResourceQuota) (warnings []string) {
	if old != nil || !level.AtLeast(35) {
		return nil
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceStorage, corev1.ResourceEphemeralStorage} {
		requests, limits := "requests."+name, "limits."+name
		if _, set := q.Spec.Hard[requests]; !set && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
			requests = name
		}
		request := q.Spec.Hard[requests]
		if limit, limited := q.Spec.Hard[limits]; limited && request.Cmp(limit) > 0 {
			warnings = append(warnings, fmt.Sprintf("ResourceQuota %s (%s) should be less than %s (%s)", requests, &request, limits, &limit))
		}
	}
	return warnings
}
