package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type limitRange = corev1.LimitRange

func limitRanges() *kind.Resource {
	return kind.Single(kind.Spec[*limitRange]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "limitranges", Short: []string{"limits"}, Namespaced: true},
		Traits:       kind.Traits{CreateOnUpdate: true},
		Default:      defaultLimitRange,
		Rules:        kind.Rules[*limitRange]{Validate: validateLimitRange},
	})
}

func defaultLimitRange(r *limitRange) {
	if r.Name == "" && r.GenerateName == "" { // No other kind may go without a name.
		r.Name = string(uuid.NewUUID())
	}
	for i := range r.Spec.Limits {
		limit := &r.Spec.Limits[i]
		if limit.Type == corev1.LimitTypeContainer {
			limit.Default = overlaid(limit.Max, limit.Default)
			limit.DefaultRequest = overlaid(limit.Min, limit.Default, limit.DefaultRequest)
		}
		for _, list := range []corev1.ResourceList{limit.Max, limit.Min, limit.Default, limit.DefaultRequest, limit.MaxLimitRequestRatio} {
			podspec.RoundUp(list)
		}
	}
}

// overlaid merges lists, the later ones winning.
func overlaid(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range lists {
		maps.Copy(merged, list.DeepCopy())
	}
	return merged
}

func validateLimitRange(e *kind.Errors, r, _ *limitRange) {
	types := sets.New[corev1.LimitType]()
	for i, limit := range r.Spec.Limits {
		at := specPath.Child("limits").Index(i)
		checkFormat(e, at.Child("type"), limit.Type, isLimitType)
		checkUnique(e, at.Child("type"), limit.Type, types)
		if limit.Type == corev1.LimitTypePod {
			if len(limit.Default) > 0 {
				e.Forbidden(at.Child("default"), "may not be specified when `type` is 'Pod'")
			}
			if len(limit.DefaultRequest) > 0 {
				e.Forbidden(at.Child("defaultRequest"), "may not be specified when `type` is 'Pod'")
			}
			limit.Default, limit.DefaultRequest = nil, nil
		}
		if _, bounded := overlaid(limit.Min, limit.Max)[corev1.ResourceStorage]; !bounded && limit.Type == corev1.LimitTypePersistentVolumeClaim {
			e.Required(at.Child("limits"), "either minimum or maximum storage value is required, but neither was provided")
		}
		checkLimits(e, at, limit)
	}
}

func isLimitType(name string) []string {
	standard := []corev1.LimitType{corev1.LimitTypePod, corev1.LimitTypeContainer, corev1.LimitTypePersistentVolumeClaim}
	faults := content.IsLabelKey(name)
	if len(faults) == 0 && !strings.Contains(name, "/") && !slices.Contains(standard, corev1.LimitType(name)) {
		return []string{"must be a standard limit type or fully qualified"}
	}
	return faults
}

func checkLimits(e *kind.Errors, at *field.Path, limit corev1.LimitRangeItem) {
	checkName := podspec.ResourceName
	if limit.Type == corev1.LimitTypePod || limit.Type == corev1.LimitTypeContainer {
		checkName = podspec.ContainerResourceName
	}
	lists := map[string]corev1.ResourceList{
		"min": limit.Min, "defaultRequest": limit.DefaultRequest, "default": limit.Default, "max": limit.Max, "maxLimitRequestRatio": limit.MaxLimitRequestRatio,
	}
	for _, list := range slices.Sorted(maps.Keys(lists)) {
		for name := range lists[list] {
			checkName(e, at.Child(list).Key(string(name)), name)
		}
	}
	for _, order := range []struct{ low, high, blamed, detail string }{
		{"min", "max", "min", "min value %s is greater than max value %s"},
		{"min", "defaultRequest", "defaultRequest", "min value %s is greater than default request value %s"},
		{"defaultRequest", "max", "defaultRequest", "default request value %s is greater than max value %s"},
		{"defaultRequest", "default", "defaultRequest", "default request value %s is greater than default limit value %s"},
		{"min", "default", "default", "min value %s is greater than default value %s"},
		{"default", "max", "default", "default value %s is greater than max value %s"},
	} {
		for name, low := range lists[order.low] {
			if high, ok := lists[order.high][name]; ok && low.Cmp(high) > 0 {
				e.Invalid(at.Child(order.blamed).Key(string(name)), lists[order.blamed][name], fmt.Sprintf(order.detail, &low, &high))
			}
		}
	}
	for name, ratio := range limit.MaxLimitRequestRatio {
		checkLimitRatio(e, at.Child("maxLimitRequestRatio").Key(string(name)), ratio, limit, name)
	}
	for name, request := range limit.DefaultRequest {
		overcommits := podspec.IsNative(name) && !podspec.IsHugePages(name)
		if value, ok := limit.Default[name]; ok && !overcommits && value.Cmp(request) != 0 {
			e.Invalid(at.Child("defaultRequest").Key(string(name)), request, fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", &value, &request, name))
		}
	}
}

func checkLimitRatio(e *kind.Errors, at *field.Path, ratio resource.Quantity, limit corev1.LimitRangeItem, name corev1.ResourceName) {
	if ratio.CmpInt64(1) < 0 {
		e.Invalid(at, ratio, fmt.Sprintf("ratio %s is less than 1", &ratio))
	}
	low, hasLow := limit.Min[name]
	high, hasHigh := limit.Max[name]
	if widest := high.AsApproximateFloat64() / low.AsApproximateFloat64(); hasLow && hasHigh && ratio.AsApproximateFloat64() > widest*(1+1e-12) {
		e.Invalid(at, ratio, fmt.Sprintf("ratio %s is greater than max/min = %f", &ratio, widest))
	}
}
