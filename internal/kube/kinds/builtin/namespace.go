package builtin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type namespace = corev1.Namespace

func namespaces() *kind.Resource {
	phase := func(n *namespace) string { return string(n.Status.Phase) }
	finalize := kind.View("finalize", kind.Rules[*namespace]{
		Prepare: keepStatus[*namespace],
		Validate: func(e *kind.Errors, n, _ *namespace) {
			for i, name := range n.Spec.Finalizers {
				checkNamespaceFinalizer(e, specPath.Child("finalizers").Index(i), name)
			}
		},
		Ignores: []string{"status"},
	})
	finalize.Verbs = []string{"update"}
	return kind.Single(kind.Spec[*namespace]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "namespaces", Short: []string{"ns"}},
		Traits: kind.Traits{
			ValidName:     apivalidation.ValidateNamespaceName,
			Verbs:         []string{"create", "delete", "get", "list", "patch", "update", "watch"},
			ReturnDeleted: true,
		},
		Default: defaultNamespace,
		Rules:   kind.Rules[*namespace]{Prepare: prepareNamespace, Validate: validateNamespace, Ignores: []string{"status"}},
		Deletion: kind.Deletion[*namespace]{
			Terminate: func(n *namespace) { n.Status.Phase = corev1.NamespaceTerminating },
			Held:      func(n *namespace) bool { return len(n.Spec.Finalizers) > 0 },
		},
		Fields: map[string]func(*namespace) string{"status.phase": phase},
		Table: kind.Columns(
			kind.Name[*namespace](),
			kind.Text("Status", phase).About("The status of the namespace"),
			kind.Age[*namespace](),
		),
		Subresources: []kind.Subresource{finalize, statusView(validateNamespaceStatus)},
	})
}

func defaultNamespace(n *namespace) {
	if n.Name != "" {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	}
	kind.FillZero(&n.Status.Phase, corev1.NamespaceActive)
}

func prepareNamespace(_ *kind.Request, n, old *namespace) {
	if old != nil {
		n.Spec, n.Status = old.Spec, old.Status
		return
	}
	n.Status = corev1.NamespaceStatus{}
	defaultNamespace(n) // A generated name wasn't known when the defaults ran.
	if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
		n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

func validateNamespace(e *kind.Errors, n, old *namespace) {
	if old == nil {
		for _, name := range n.Spec.Finalizers {
			checkNamespaceFinalizer(e, specPath.Child("finalizers"), name)
		}
	}
}

func checkNamespaceFinalizer(e *kind.Errors, at *field.Path, name corev1.FinalizerName) {
	checkFormat(e, at, name, content.IsLabelKey)
	checkFinalizerDomain(e, at, string(name))
}

// checkFinalizerDomain reports a finalizer that has no domain and isn't one of Kubernetes' own.
func checkFinalizerDomain(e *kind.Errors, at *field.Path, name string) {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
		e.Invalid(at, name, "name is neither a standard finalizer name nor is it fully qualified")
	}
}

func validateNamespaceStatus(e *kind.Errors, n, _ *namespace) {
	at := statusPath.Child("Phase")
	switch deleted := n.DeletionTimestamp != nil; {
	case !deleted && n.Status.Phase != corev1.NamespaceActive:
		e.Invalid(at, n.Status.Phase, "may only be 'Active' if `deletionTimestamp` is empty")
	case deleted && n.Status.Phase != corev1.NamespaceTerminating:
		e.Invalid(at, n.Status.Phase, "may only be 'Terminating' if `deletionTimestamp` is not empty")
	}
}
