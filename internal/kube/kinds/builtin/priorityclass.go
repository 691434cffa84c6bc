package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type priorityClass = schedulingv1.PriorityClass

const highestUserPriority = 1_000_000_000

func priorityClasses() *kind.Resource {
	return kind.Single(kind.Spec[*priorityClass]{
		GroupVersion: schedulingv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "priorityclasses", Short: []string{"pc"}},
		Default:      func(c *priorityClass) { kind.Fill(&c.PreemptionPolicy, corev1.PreemptLowerPriority) },
		Generation:   func(_, _ *priorityClass) bool { return false },
		Rules:        kind.Rules[*priorityClass]{Validate: validatePriorityClass},
		Deletion:     kind.Deletion[*priorityClass]{Refuse: keepSystemPriorityClass},
		Table: kind.Columns(
			kind.Name[*priorityClass](),
			kind.Int("Value", func(c *priorityClass) int32 { return c.Value }).About(doc[priorityClass]("value")),
			kind.Bool("Global-Default", func(c *priorityClass) bool { return c.GlobalDefault }).About(doc[priorityClass]("globalDefault")),
			kind.Age[*priorityClass](),
			kind.Text("PreemptionPolicy", func(c *priorityClass) string { return string(*c.PreemptionPolicy) }).
				About(doc[priorityClass]("preemptionPolicy")),
		),
	})
}

func systemPriorityClasses() []*priorityClass {
	return []*priorityClass{{
		ObjectMeta:  metav1.ObjectMeta{Name: "system-node-critical"},
		Value:       2*highestUserPriority + 1000,
		Description: "Used for system critical pods that must not be moved from their current node.",
	}, {
		ObjectMeta:  metav1.ObjectMeta{Name: "system-cluster-critical"},
		Value:       2 * highestUserPriority,
		Description: "Used for system critical pods that must run in the cluster, but can be moved to another node if necessary.",
	}}
}

// systemPriorityClass returns the system's class of that name, or nil.
func systemPriorityClass(name string) *priorityClass {
	classes := systemPriorityClasses()
	if i := slices.IndexFunc(classes, func(c *priorityClass) bool { return c.Name == name }); i >= 0 {
		return classes[i]
	}
	return nil
}

func keepSystemPriorityClass(c *priorityClass) error {
	if systemPriorityClass(c.Name) == nil {
		return nil
	}
	return apierrors.NewForbidden(schedulingv1.Resource("priorityclasses"), c.Name, errors.New("this is a system priority class and cannot be deleted"))
}

func validatePriorityClass(e *kind.Errors, c, old *priorityClass) {
	if old != nil {
		if c.Value != old.Value {
			e.Forbidden(field.NewPath("value"), "may not be changed in an update.")
		}
		e.Immutable(field.NewPath("preemptionPolicy"), c.PreemptionPolicy, old.PreemptionPolicy)
		return
	}
	if strings.HasPrefix(c.Name, "system-") {
		if fault := unlikeSystemPriorityClass(c); fault != "" {
			e.Forbidden(metadataPath.Child("name"), "priority class names with 'system-' prefix are reserved for system use only. error: "+fault)
		}
	} else if c.Value > highestUserPriority {
		e.Forbidden(field.NewPath("value"), fmt.Sprintf("maximum allowed value of a user defined priority is %d", highestUserPriority))
	}
	requireOneOf(e, field.NewPath("preemptionPolicy"), *c.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
}

func unlikeSystemPriorityClass(c *priorityClass) string {
	switch system := systemPriorityClass(c.Name); {
	case system == nil:
		return c.Name + " is not a known system priority class"
	case c.Value != system.Value:
		return fmt.Sprintf("value of %s PriorityClass must be %d", c.Name, system.Value)
	case c.GlobalDefault:
		return fmt.Sprintf("globalDefault of %s PriorityClass must be false", c.Name)
	}
	return ""
}
