package quota

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	resources "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

const (
	requestsPrefix = corev1.DefaultResourceRequestsPrefix
	limitsPrefix   = "limits."
)

func isCompute(name string) bool {
	return name == "cpu" || name == "memory" || name == "ephemeral-storage"
}

func isHugePages(name string) bool { return strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) }

func isExtended(name string) bool {
	if strings.HasPrefix(name, resourcev1.ResourceDeviceClassPrefix) { // A device class's implicit name.
		return level.AtLeast(35)
	}
	return strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}

func tracksPods(name corev1.ResourceName) bool {
	if limited, ok := strings.CutPrefix(string(name), limitsPrefix); ok {
		return isCompute(limited)
	}
	requested, prefixed := strings.CutPrefix(string(name), requestsPrefix)
	return name == corev1.ResourcePods || isCompute(requested) || isHugePages(requested) || prefixed && isExtended(requested)
}

func podUsage(obj runtime.Object) corev1.ResourceList {
	pod, used := obj.(*corev1.Pod), corev1.ResourceList{}
	if hasEnded(pod) {
		return used
	}
	used[corev1.ResourcePods] = number(1)
	// While a resize is under way, a container is charged the larger of what it has and what it wants.
	options := resources.PodResourcesOptions{UseStatusResources: true}
	for name, amount := range resources.PodRequests(pod, options) {
		if text := string(name); isCompute(text) || isHugePages(text) {
			used[name], used[requestsPrefix+name] = amount, amount
		} else if isExtended(text) {
			used[requestsPrefix+name] = amount
		}
	}
	for name, amount := range resources.PodLimits(pod, options) {
		if isCompute(string(name)) {
			used[limitsPrefix+name] = amount
		}
	}
	return used
}

// hasEnded is also true of a Pod that outstays its deletion, so that a lost node can't keep its replacement out.
func hasEnded(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return true
	}
	at, lapses := lapseOf(pod)
	return lapses && time.Now().After(at)
}

// lapseOf returns when a deleted Pod has outstayed its deletion.
func lapseOf(pod *corev1.Pod) (at time.Time, lapses bool) {
	deleted, grace := pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds
	if deleted == nil || grace == nil {
		return at, false
	}
	const longest = math.MaxInt64 / int64(time.Second)
	return deleted.Add(time.Duration(min(*grace, longest)) * time.Second), true
}

func rechecksPod(a admission.Attributes) bool {
	return a.GetSubresource() == "resize" || isWhole(a) && hasDeadline(a.GetObject().(*corev1.Pod)) != hasDeadline(a.GetOldObject().(*corev1.Pod))
}

func hasDeadline(pod *corev1.Pod) bool { return pod.Spec.ActiveDeadlineSeconds != nil }

func podInScope(obj runtime.Object, s scope) bool {
	switch pod := obj.(*corev1.Pod); s.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return hasDeadline(pod)
	case corev1.ResourceQuotaScopeNotTerminating:
		return !hasDeadline(pod)
	case corev1.ResourceQuotaScopeBestEffort:
		return podspec.QOSClass(&pod.Spec) == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return podspec.QOSClass(&pod.Spec) != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return selects(s, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		affinity := pod.Spec.Affinity
		return affinity != nil && (crossesNamespaces(affinity.PodAffinity) || crossesNamespaces((*corev1.PodAffinity)(affinity.PodAntiAffinity)))
	}
	return false
}

func crossesNamespaces(affinity *corev1.PodAffinity) bool {
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return affinity != nil && (slices.ContainsFunc(affinity.RequiredDuringSchedulingIgnoredDuringExecution, crosses) ||
		slices.ContainsFunc(affinity.PreferredDuringSchedulingIgnoredDuringExecution, func(w corev1.WeightedPodAffinityTerm) bool { return crosses(w.PodAffinityTerm) }))
}

// podStates asks every container for the CPU and memory that a quota limits, unless the Pod states them for all.
func podStates(limited []corev1.ResourceName, obj runtime.Object) error {
	pod := obj.(*corev1.Pod)
	if resources.IsPodLevelResourcesSet(pod) {
		return nil
	}
	var complaints []string
	for _, name := range slices.Sorted(slices.Values(limited)) {
		plain, isLimit := strings.CutPrefix(strings.TrimPrefix(string(name), requestsPrefix), limitsPrefix)
		if plain != "cpu" && plain != "memory" {
			continue
		}
		var silent []string
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			stated := c.Resources.Requests
			if isLimit {
				stated = c.Resources.Limits
			}
			if _, ok := stated[corev1.ResourceName(plain)]; !ok {
				silent = append(silent, c.Name)
			}
		}
		if slices.Sort(silent); silent != nil {
			complaints = append(complaints, fmt.Sprintf("%s for: %s", name, strings.Join(silent, ",")))
		}
	}
	if complaints == nil {
		return nil
	}
	return errors.New("must specify " + strings.Join(complaints, "; "))
}
