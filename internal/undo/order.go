package undo

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/history"
)

// stages says what comes first. What holds data comes even before its owner, or an operator would make it anew with a
// fresh password or an empty volume. Limits come last, so that they don't refuse or alter what predates them.
var stages = map[string]int{
	"networkpolicies.networking.k8s.io": -4,
	"serviceaccounts":                   -3, "roles.rbac.authorization.k8s.io": -3,
	"secrets": -2, "configmaps": -2, "persistentvolumeclaims": -2, "services": -2, "rolebindings.rbac.authorization.k8s.io": -2,
	"endpoints":   -1,
	"limitranges": 1, "resourcequotas": 1,
}

// inOrder makes steps of a namespace's objects: by stage, and within one the owners before their dependents.
func inOrder(objects []*history.Object) (steps []*step) {
	byUID, selecting := map[types.UID]*history.Object{}, map[string]bool{}
	for _, obj := range objects {
		byUID[obj.GetUID()] = obj
		if selector, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "selector"); obj.GroupResource.String() == "services" {
			selecting[obj.Name] = len(selector) > 0
		}
	}
	depths := map[*step]int{}
	for _, obj := range objects {
		s := &step{Object: obj}
		if why := leftOut(obj, selecting); why != "" {
			s.action, s.notes = skip, []string{why}
		}
		steps, depths[s] = append(steps, s), depth(obj, byUID, map[types.UID]int{})
	}
	slices.SortStableFunc(steps, func(a, b *step) int {
		return cmp.Or(cmp.Compare(stages[a.GroupResource.String()], stages[b.GroupResource.String()]), cmp.Compare(depths[a], depths[b]))
	})
	return steps
}

// makersOf returns the steps whose controllers would replace a missing object with a blank one, which the next run would then keep.
func (p *Plan) makersOf(missing *step) (makers []*step) {
	for _, ref := range missing.GetOwnerReferences() {
		if owner := p.byUID[ref.UID]; owner != nil {
			makers = append(makers, owner)
		}
	}
	for _, s := range p.steps { // A StatefulSet's claims are named TEMPLATE-SET-ORDINAL, and by default have no owner.
		if missing.GroupResource.String() == "persistentvolumeclaims" && s.GroupResource.String() == "statefulsets.apps" && strings.Contains(missing.Name, "-"+s.Name+"-") {
			makers = append(makers, s)
		}
	}
	return makers
}

// depth is the length of an object's longest chain of owners. known also ends a cycle.
func depth(obj *history.Object, byUID map[types.UID]*history.Object, known map[types.UID]int) int {
	if d, seen := known[obj.GetUID()]; seen {
		return d
	}
	known[obj.GetUID()] = 0
	for _, ref := range obj.GetOwnerReferences() {
		if owner := byUID[ref.UID]; owner != nil {
			known[obj.GetUID()] = max(known[obj.GetUID()], 1+depth(owner, byUID, known))
		}
	}
	return known[obj.GetUID()]
}

// leftOut says why an object isn't brought back with its namespace, if it isn't.
func leftOut(obj *history.Object, selecting map[string]bool) string {
	const remade = "its controller makes it anew"
	if obj.GetDeletionTimestamp() != nil {
		return "it was being deleted already"
	}
	controller := cmp.Or(metav1.GetControllerOfNoCopy(obj), &metav1.OwnerReference{}).Kind
	phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
	switch resource := obj.GroupResource.String(); {
	case resource == "pods" && controller != "",
		resource == "replicasets.apps" && controller == "Deployment",
		resource == "controllerrevisions.apps" && controller != "",
		resource == "jobs.batch" && controller == "CronJob",
		resource == "resourceclaims.resource.k8s.io" && controller == "Pod",
		resource == "persistentvolumeclaims" && controller == "Pod",
		resource == "endpoints" && selecting[obj.Name],
		resource == "configmaps" && obj.Name == "kube-root-ca.crt",
		resource == "endpointslices.discovery.k8s.io" && strings.HasSuffix(obj.GetLabels()[discoveryv1.LabelManagedBy], "-controller.k8s.io"):
		return remade
	case resource == "pods" && (phase == string(corev1.PodSucceeded) || phase == string(corev1.PodFailed)), resource == "jobs.batch" && hasEnded(obj):
		return "it had ended, and would run again"
	}
	return ""
}

func hasEnded(job *history.Object) bool {
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(c any) bool {
		condition, _ := c.(map[string]any)
		return (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
	})
}

// isMadeWithNamespace reports whether a controller makes a blank one as soon as the namespace is back.
func isMadeWithNamespace(s *step) bool {
	return s.GroupResource.String() == "serviceaccounts" && s.Name == "default"
}
