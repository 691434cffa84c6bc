package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keelson/keelson/internal/kube/model/level"
)

var immortalNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// namespaceLifecycle keeps objects out of namespaces that are missing or ending, and keeps the system's namespaces.
func namespaceLifecycle(s *server) plugin {
	return plugin{mutate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		operation, resource := a.GetOperation(), a.GetResource().GroupResource()
		switch {
		case resource == corev1.Resource("namespaces"):
			if operation == admission.Delete && slices.Contains(immortalNamespaces, a.GetName()) {
				return apierrors.NewForbidden(resource, a.GetName(), errors.New("this namespace may not be deleted"))
			}
			return nil
		case a.GetNamespace() == "" || operation != admission.Create && operation != admission.Update:
			return nil
		case operation == admission.Update && level.AtLeast(37): // What has outlived its namespace can then be cleaned up.
			return nil
		case resource.Group == authorizationv1.GroupName: // A review must not tell which namespaces exist.
			return nil
		}
		namespace, err := s.namespaces.Get(ctx, "", a.GetNamespace())
		if err != nil || operation != admission.Create || namespace.Status.Phase != corev1.NamespaceTerminating {
			return err
		}
		err = admission.NewForbidden(a, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", namespace.Name))
		// Controllers stop retrying when they see this cause.
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			status.ErrStatus.Details.Causes = append(status.ErrStatus.Details.Causes, metav1.StatusCause{
				Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", namespace.Name),
			})
		}
		return err
	}}}
}
