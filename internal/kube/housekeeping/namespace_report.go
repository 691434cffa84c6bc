package housekeeping

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// remains is what holds a namespace up.
type remains struct {
	objects  []*object
	failures map[*resource]error
	// undiscovered are the versions whose aggregated servers aren't answering.
	undiscovered []kind.Delegation
}

// report says in a namespace's conditions what holds it up, in the words that people search for.
func (r remains) report(n *corev1.Namespace) {
	resources, finalizers := map[string]int{}, map[string]int{}
	for _, o := range r.objects {
		resources[o.resource.name.Resource+"."+o.resource.name.Group]++
		for _, name := range o.finalizers {
			finalizers[name]++
		}
	}
	var errs []string
	for _, err := range r.failures {
		errs = append(errs, err.Error())
	}
	slices.Sort(errs)

	set := func(of corev1.NamespaceConditionType, holds bool, reason, message string) {
		status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[holds]
		setCondition(n, corev1.NamespaceCondition{Type: of, Status: status, Reason: reason, Message: message})
	}
	var stale []string
	for _, d := range r.undiscovered {
		stale = append(stale, fmt.Sprintf("%s: stale GroupVersion discovery: %[1]s", d.GroupVersion))
	}
	if len(stale) == 0 {
		set(corev1.NamespaceDeletionDiscoveryFailure, false, "ResourcesDiscovered", "All resources successfully discovered")
	} else {
		set(corev1.NamespaceDeletionDiscoveryFailure, true, "DiscoveryFailed", fmt.Sprintf(
			"Discovery failed for some groups, %d failing: unable to retrieve the complete list of server APIs: %s", len(stale), strings.Join(stale, ", ")))
	}
	set(corev1.NamespaceDeletionGVParsingFailure, false, "ParsedGroupVersions", "All legacy kube types successfully parsed")
	if len(errs) == 0 {
		set(corev1.NamespaceDeletionContentFailure, false, "ContentDeleted", "All content successfully deleted, may be waiting on finalization")
	} else {
		set(corev1.NamespaceDeletionContentFailure, true, "ContentDeletionFailed",
			fmt.Sprintf("Failed to delete all resource types, %d remaining: %s", len(errs), strings.Join(errs, ", ")))
	}
	if len(resources) == 0 {
		set(corev1.NamespaceContentRemaining, false, "ContentRemoved", "All content successfully removed")
	} else {
		set(corev1.NamespaceContentRemaining, true, "SomeResourcesRemain", "Some resources are remaining: "+tally(resources, "has"))
	}
	if len(finalizers) == 0 {
		set(corev1.NamespaceFinalizersRemaining, false, "ContentHasNoFinalizers", "All content-preserving finalizers finished")
	} else {
		set(corev1.NamespaceFinalizersRemaining, true, "SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: "+tally(finalizers, "in"))
	}
}

func tally(counts map[string]int, joint string) string {
	var parts []string
	for name, count := range counts {
		parts = append(parts, fmt.Sprintf("%s %s %d resource instances", name, joint, count))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func setCondition(n *corev1.Namespace, next corev1.NamespaceCondition) {
	next.LastTransitionTime = metav1.Now()
	at := slices.IndexFunc(n.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == next.Type })
	if at < 0 {
		n.Status.Conditions = append(n.Status.Conditions, next)
		return
	}
	if now := n.Status.Conditions[at]; now.Status == next.Status {
		next.LastTransitionTime = now.LastTransitionTime
	}
	n.Status.Conditions[at] = next
}
