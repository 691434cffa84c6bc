package registry

import (
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/fields"
	"github.com/keelson/keelson/internal/trace"
)

// mutate runs mutating admission, which changes obj in place. Obj is nil for a delete.
func (e *Endpoint) mutate(c *Call, operation admission.Operation, obj, old kind.Object) error {
	chain, ok := e.served.registry.admission.(admission.MutationInterface)
	if obj != nil {
		dropRepeatedOwners(c, obj)
	}
	if !ok || !c.Admit || !chain.Handles(operation) {
		return nil
	}
	defer trace.EndStep(c, trace.Admission)
	if obj == nil {
		return chain.Admit(c, e.attributes(c, operation, nil, old), admissionTypes{e, c})
	}
	managersChanged := fields.Remember(obj)
	if err := chain.Admit(c, e.attributes(c, operation, obj, old), admissionTypes{e, c}); err != nil {
		return err
	}
	if tracked, changed := managersChanged(); changed {
		if err := managedfields.ValidateManagedFields(obj.GetManagedFields()); err != nil {
			obj.SetManagedFields(tracked)
			c.warn(fmt.Sprintf(".metadata.managedFields was in an invalid state after admission; "+
				"this could be caused by an outdated mutating admission controller; please fix your requests: %v", err))
		}
	}
	dropRepeatedOwners(c, obj)
	return nil
}

// validate runs validating admission.
func (e *Endpoint) validate(c *Call, operation admission.Operation, obj runtime.Object, old kind.Object) error {
	chain, ok := e.served.registry.admission.(admission.ValidationInterface)
	if !ok || !c.Admit || !chain.Handles(operation) {
		return nil
	}
	defer trace.EndStep(c, trace.Admission)
	return chain.Validate(c, e.attributes(c, operation, obj, old), admissionTypes{e, c})
}

// AdmitConnection runs admission on the options of a connection.
func (e *Endpoint) AdmitConnection(c *Call, options runtime.Object) error {
	if chain, ok := e.served.registry.admission.(admission.MutationInterface); ok && chain.Handles(admission.Connect) {
		if err := chain.Admit(c, e.attributes(c, admission.Connect, options, nil), admissionTypes{e, c}); err != nil {
			return err
		}
	}
	return e.validate(c, admission.Connect, options, nil)
}

func (e *Endpoint) attributes(c *Call, operation admission.Operation, obj, old runtime.Object) admission.Attributes {
	return admission.NewAttributesRecord(obj, old, e.Body.GVK(), e.guardedNamespace(c), c.Name, e.Kind.GVR(), c.Subresource,
		operation, optionsFor(operation, c.Options), c.DryRun, c.User)
}

// guardedNamespace is the call's namespace as admission and authorizers see it: a Namespace is inside itself.
func (e *Endpoint) guardedNamespace(c *Call) string {
	if e.Kind.Group == "" && e.Kind.Plural == "namespaces" {
		return c.Name
	}
	return c.Namespace
}

// optionsFor words a call's options as those of the operation that it turned out to be.
func optionsFor(operation admission.Operation, options runtime.Object) runtime.Object {
	var write metav1.CreateOptions
	switch o := options.(type) {
	case *metav1.CreateOptions:
		write = *o
	case *metav1.UpdateOptions:
		write = metav1.CreateOptions(*o)
	case *metav1.PatchOptions:
		write = metav1.CreateOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}
	case *metav1.DeleteOptions:
		typed := *o
		typed.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
		return &typed
	default:
		return nil
	}
	if operation == admission.Create {
		write.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("CreateOptions"))
		return &write
	}
	write.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("UpdateOptions"))
	return new(metav1.UpdateOptions(write))
}

func dropRepeatedOwners(c *Call, obj kind.Object) {
	owners := obj.GetOwnerReferences()
	if len(owners) < 2 {
		return
	}
	var kept []metav1.OwnerReference
	var repeated []string
	first := map[string]metav1.OwnerReference{}
	for _, owner := range owners {
		uid := string(owner.UID)
		if earlier, seen := first[uid]; seen && reflect.DeepEqual(earlier, owner) {
			repeated = append(repeated, uid)
			continue
		} else if !seen {
			first[uid] = owner
		}
		kept = append(kept, owner)
	}
	if repeated != nil {
		obj.SetOwnerReferences(kept)
		c.warn(Clip(".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, " +
			"and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: " + strings.Join(repeated, ", ")))
	}
}
