package builtin

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
	"github.com/keelson/keelson/internal/kube/proxy"
)

func pods(cfg Config, into *proxy.Proxy) *kind.Resource {
	type pod = *corev1.Pod
	rules := workloads(cfg)
	return kind.Single(kind.Spec[pod]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "pods", Short: []string{"po"}, Categories: inAll, Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default:      podspec.DefaultPod,
		Generation:   func(p, old pod) bool { return !podspec.Same(&p.Spec, &old.Spec) },
		Rules:        kind.Rules[pod]{Prepare: preparePod, Validate: rules.validatePod, Warn: warnPod, Ignores: []string{"status"}},
		Deletion:     kind.Deletion[pod]{GracePeriod: podGracePeriod},
		Fields: map[string]func(pod) string{
			"spec.nodeName":            func(p pod) string { return p.Spec.NodeName },
			"spec.host":                func(p pod) string { return p.Spec.NodeName },
			"spec.restartPolicy":       func(p pod) string { return string(p.Spec.RestartPolicy) },
			"spec.schedulerName":       func(p pod) string { return p.Spec.SchedulerName },
			"spec.serviceAccountName":  func(p pod) string { return p.Spec.ServiceAccountName },
			"spec.hostNetwork":         func(p pod) string { return strconv.FormatBool(p.Spec.HostNetwork) },
			"status.phase":             func(p pod) string { return string(p.Status.Phase) },
			"status.podIP":             func(p pod) string { return p.Status.PodIP },
			"status.podIPs":            func(pod) string { return "" }, // The reference takes the name and gives it no value.
			"status.nominatedNodeName": func(p pod) string { return p.Status.NominatedNodeName },
		},
		Table: podTable(),
		Subresources: []kind.Subresource{
			into.Attach(), into.Exec(), into.Log(), into.PortForward(), into.ToPod(),
			kind.Action("binding", bindingSpec()),
			kind.View("ephemeralcontainers", kind.Rules[pod]{Prepare: prepareEphemeralContainers, Validate: rules.EphemeralUpdate}),
			podEviction(),
			kind.View("resize", kind.Rules[pod]{Prepare: prepareResize, Validate: rules.Resize}),
			kind.View("status", kind.Rules[pod]{
				Prepare:  preparePodStatus,
				Validate: podspec.StatusUpdate,
				Warn:     func(p, _ pod) []string { return podspec.StatusWarnings(&p.Status) },
				Ignores:  []string{"spec", "metadata.deletionTimestamp", "metadata.ownerReferences"},
			}),
		},
	})
}

func preparePod(r *kind.Request, p, old *corev1.Pod) {
	// Admission may have named the account since the defaults were applied.
	p.Spec.DeprecatedServiceAccount = p.Spec.ServiceAccountName
	if old != nil {
		p.Status = old.Status
		if p.Spec.Resources == nil && level.Enabled("PodLevelResourcesFixDefaulting") { // An older client leaves them out.
			p.Spec.Resources = old.Spec.Resources
		}
		podspec.DropGated(&p.Spec, &old.Spec)
		return
	}
	podspec.DropGated(&p.Spec, nil)
	podspec.MergeLabelKeys(p)
	for _, text := range podspec.AdoptAppArmorAnnotations(p) {
		warning.AddWarning(r, "", text)
	}
	podspec.CompletePodResources(p)
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: podspec.QOSClass(&p.Spec)}
	if len(p.Spec.SchedulingGates) > 0 {
		setPodCondition(p, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonSchedulingGated, Message: "Scheduling is blocked due to non-empty scheduling gates",
		})
	}
}

func (w workloadRules) validatePod(e *kind.Errors, p, old *corev1.Pod) {
	if old == nil {
		w.Pod(e, p)
	} else {
		w.PodUpdate(e, p, old)
	}
}

// warnPod is silent on updates, which could mend little of what it points out.
func warnPod(p, old *corev1.Pod) (warnings []string) {
	if old != nil {
		return nil
	}
	if details := validation.IsDNS1123Label(p.Name); len(details) > 0 {
		warnings = []string{fmt.Sprintf("metadata.name: this is used in the Pod's hostname, which can result in surprising behavior; a DNS label is recommended: %v", details)}
	}
	return append(warnings, podspec.PodWarnings(p)...)
}

func preparePodStatus(_ *kind.Request, p, old *corev1.Pod) {
	p.Spec, p.DeletionTimestamp, p.OwnerReferences = old.Spec, old.DeletionTimestamp, old.OwnerReferences
	podspec.DropGatedStatus(&p.Status, &old.Status)

	// An older client leaves out the fields that it doesn't know.
	kind.FillZero(&p.Status.QOSClass, old.Status.QOSClass)
	kind.FillZero(&p.Status.ObservedGeneration, old.Status.ObservedGeneration)
	if level.AtLeast(37) {
		kind.FillZero(&p.Status.ExtendedResourceClaimStatus, old.Status.ExtendedResourceClaimStatus)
		if p.Status.ResourceClaimStatuses == nil {
			p.Status.ResourceClaimStatuses = old.Status.ResourceClaimStatuses
		}
	}
	observed := map[corev1.PodConditionType][]int64{}
	for _, c := range old.Status.Conditions {
		observed[c.Type] = append(observed[c.Type], c.ObservedGeneration)
	}
	for i := range p.Status.Conditions {
		c := &p.Status.Conditions[i]
		if earlier := observed[c.Type]; len(earlier) > 0 {
			c.ObservedGeneration, observed[c.Type] = cmp.Or(c.ObservedGeneration, earlier[0]), earlier[1:]
		}
	}
}

func prepareEphemeralContainers(_ *kind.Request, p, old *corev1.Pod) {
	added := corev1.PodSpec{EphemeralContainers: p.Spec.EphemeralContainers}
	podspec.DropGated(&added, &old.Spec)
	p.Spec, p.Status = old.Spec, old.Status
	p.Spec.EphemeralContainers = added.EphemeralContainers
	metav1.ResetObjectMetaForStatus(p, old)
}

func prepareResize(_ *kind.Request, p, old *corev1.Pod) {
	p.Spec, p.Status = podspec.Resized(&p.Spec, &old.Spec), old.Status
	podspec.CompletePodResources(p)
	metav1.ResetObjectMetaForStatus(p, old)
}

// podGracePeriod gives no time to a Pod that has nothing running.
func podGracePeriod(p *corev1.Pod, options *metav1.DeleteOptions) bool {
	seconds := *cmp.Or(options.GracePeriodSeconds, p.Spec.TerminationGracePeriodSeconds)
	if p.Spec.NodeName == "" || podHasEnded(p) {
		seconds = 0
	} else if seconds < 0 {
		seconds = 1
	}
	options.GracePeriodSeconds = &seconds
	return true
}

func podHasEnded(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func podCondition(p *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i := range p.Status.Conditions {
		if p.Status.Conditions[i].Type == conditionType {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

func podIs(p *corev1.Pod, conditionType corev1.PodConditionType) bool {
	c := podCondition(p, conditionType)
	return c != nil && c.Status == corev1.ConditionTrue
}

// setPodCondition adds or replaces a condition. Its time moves only with its status.
func setPodCondition(p *corev1.Pod, c corev1.PodCondition) {
	c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	old := podCondition(p, c.Type)
	if old == nil {
		p.Status.Conditions = append(p.Status.Conditions, c)
		return
	}
	if old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	*old = c
}
