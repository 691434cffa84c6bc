package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/admission"
	podresources "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

type limitRanges struct {
	*listers.Lister[*corev1.LimitRange]
}

// limitRanger applies the defaults and bounds of a namespace's LimitRanges to Pods and claims.
func limitRanger(s *server) plugin {
	ranges := limitRanges{listers.Objects[*corev1.LimitRange](s.API, coreResource("limitranges"))}
	onResources := func(rule func(context.Context, *corev1.Pod) error) []step {
		return []step{onCreate(rule), onUpdate("resize", func(ctx context.Context, _ admission.Attributes, pod, _ *corev1.Pod) error { return rule(ctx, pod) })}
	}
	return plugin{mutate: onResources(ranges.fill), validate: append(onResources(ranges.checkPod), onWrite(ranges.checkClaim)...)}
}

func (ranges limitRanges) fill(_ context.Context, pod *corev1.Pod) error {
	all, err := ranges.List(pod.Namespace)
	for _, limits := range all {
		defaults := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
		for _, item := range limits.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				maps.Copy(defaults.Requests, item.DefaultRequest)
				maps.Copy(defaults.Limits, item.Default)
			}
		}
		filled := slices.Concat(fillContainers(pod.Spec.Containers, "container", defaults), fillContainers(pod.Spec.InitContainers, "init container", defaults))
		if len(filled) > 0 {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubernetes.io/limit-ranger", "LimitRanger plugin set: "+strings.Join(filled, "; "))
		}
	}
	return err
}

// fillContainers returns a note of each thing that it set.
func fillContainers(containers []corev1.Container, noun string, defaults corev1.ResourceRequirements) (notes []string) {
	for i := range containers {
		c := &containers[i]
		if names := fillResources(&c.Resources.Requests, defaults.Requests); names != "" {
			notes = append(notes, fmt.Sprintf("%s request for %s %s", names, noun, c.Name))
		}
		if names := fillResources(&c.Resources.Limits, defaults.Limits); names != "" {
			notes = append(notes, fmt.Sprintf("%s limit for %s %s", names, noun, c.Name))
		}
	}
	return notes
}

func fillResources(list *corev1.ResourceList, defaults corev1.ResourceList) string {
	var filled []string
	for name, amount := range defaults {
		if _, set := (*list)[name]; set {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name], filled = amount.DeepCopy(), append(filled, string(name))
	}
	slices.Sort(filled)
	return strings.Join(filled, ", ")
}

func (ranges limitRanges) checkPod(_ context.Context, pod *corev1.Pod) error {
	return ranges.check(&pod.ObjectMeta, func(item *corev1.LimitRangeItem) (errs []error) {
		switch item.Type {
		case corev1.LimitTypeContainer:
			for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
				errs = append(errs, usage{item.Type, c.Resources.Requests, c.Resources.Limits}.against(item)...)
			}
		case corev1.LimitTypePod:
			options := podresources.PodResourcesOptions{ExcludeOverhead: true}
			errs = usage{item.Type, podresources.PodRequests(pod, options), podresources.PodLimits(pod, options)}.against(item)
		}
		return errs
	})
}

func (ranges limitRanges) checkClaim(_ context.Context, claim *corev1.PersistentVolumeClaim) error {
	return ranges.check(&claim.ObjectMeta, func(item *corev1.LimitRangeItem) []error {
		if item.Type != corev1.LimitTypePersistentVolumeClaim {
			return nil
		}
		u := usage{per: item.Type, requests: claim.Spec.Resources.Requests} // A claim's limits aren't its user's to give.
		return slices.Concat(eachBound(item.Min, u.atLeast), eachBound(item.Max, u.requestsAtMost))
	})
}

// check reports all that the first LimitRange to object has against an object.
func (ranges limitRanges) check(meta *metav1.ObjectMeta, objections func(*corev1.LimitRangeItem) []error) error {
	if meta.DeletionTimestamp != nil { // Its finalizers must be removable.
		return nil
	}
	all, err := ranges.List(meta.Namespace)
	for _, limits := range all {
		var errs []error
		for i := range limits.Spec.Limits {
			errs = append(errs, objections(&limits.Spec.Limits[i])...)
		}
		if err := utilerrors.NewAggregate(errs); err != nil {
			return err
		}
	}
	return err
}

// usage is what a container, a Pod or a claim asks for.
type usage struct {
	per              corev1.LimitType
	requests, limits corev1.ResourceList
}

func (u usage) against(item *corev1.LimitRangeItem) []error {
	return slices.Concat(eachBound(item.Min, u.atLeast), eachBound(item.Max, u.atMost), eachBound(item.MaxLimitRequestRatio, u.ratioAtMost))
}

func eachBound(bounds corev1.ResourceList, check func(corev1.ResourceName, *resource.Quantity) error) []error {
	return each(slices.Sorted(maps.Keys(bounds)), func(name corev1.ResourceName) error { return check(name, new(bounds[name].DeepCopy())) })
}

// The sides of a bound, as Quantity.Cmp reports an amount that is beyond it.
const (
	minimum = -1
	maximum = 1
)

func (u usage) atLeast(name corev1.ResourceName, bound *resource.Quantity) error {
	if err := u.within(minimum, name, bound, "request", u.requests, true); err != nil {
		return err
	}
	return u.within(minimum, name, bound, "limit", u.limits, false)
}

func (u usage) atMost(name corev1.ResourceName, bound *resource.Quantity) error {
	if err := u.within(maximum, name, bound, "limit", u.limits, true); err != nil {
		return err
	}
	return u.within(maximum, name, bound, "request", u.requests, false)
}

func (u usage) requestsAtMost(name corev1.ResourceName, bound *resource.Quantity) error {
	return u.within(maximum, name, bound, "request", u.requests, true)
}

func (u usage) within(side int, name corev1.ResourceName, bound *resource.Quantity, noun string, amounts corev1.ResourceList, required bool) error {
	rule := "maximum"
	if side == minimum {
		rule = "minimum"
	}
	switch amount, given := amounts[name]; {
	case !given && required:
		return fmt.Errorf("%s %s usage per %s is %s.  No %s is specified", rule, name, u.per, bound, noun)
	case given && amount.Cmp(*bound) == side:
		return fmt.Errorf("%s %s usage per %s is %s, but %s is %s", rule, name, u.per, bound, noun, &amount)
	}
	return nil
}

func (u usage) ratioAtMost(name corev1.ResourceName, bound *resource.Quantity) error {
	request, limit := u.requests[name], u.limits[name]
	rule := fmt.Sprintf("%s max limit to request ratio per %s is %s", name, u.per, bound)
	if request.IsZero() {
		return fmt.Errorf("%s, but no request is specified or request is 0", rule)
	}
	if limit.IsZero() {
		return fmt.Errorf("%s, but no limit is specified or limit is 0", rule)
	}
	// Decimals, since in floating point 300m is more than three times 100m.
	allowed := new(request.DeepCopy()).AsDec()
	if new(limit.DeepCopy()).AsDec().Cmp(allowed.Mul(allowed, bound.AsDec())) > 0 {
		return fmt.Errorf("%s, but provided ratio is %f", rule, limit.AsApproximateFloat64()/request.AsApproximateFloat64())
	}
	return nil
}
