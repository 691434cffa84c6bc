package admission

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"
)

// ownerReferences keeps users from having the garbage collector delete, or hold up, what they themselves may not.
func ownerReferences(s *server) plugin {
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		operation, resource := a.GetOperation(), a.GetResource()
		if operation != admission.Create && operation != admission.Update || resource == coreResource("pods") && a.GetSubresource() == "status" {
			return nil
		}
		owners, before := ownersOf(a.GetObject()), ownersOf(a.GetOldObject())
		if equality.Semantic.DeepEqual(owners, before) {
			return nil
		}
		if operation == admission.Update {
			if err := s.may(ctx, a, "delete", resource, a.GetSubresource(), a.GetNamespace(), a.GetName()); err != nil {
				return refusal(a, fmt.Errorf("cannot set an ownerRef on a resource you can't delete: %w", err))
			}
		}
		blocking := map[types.UID]bool{}
		for _, owner := range before {
			blocking[owner.UID] = ptr.Deref(owner.BlockOwnerDeletion, false)
		}
		added := slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool {
			return blocking[o.UID] || !ptr.Deref(o.BlockOwnerDeletion, false)
		})
		anything := schema.GroupVersionResource{Group: "*", Version: "*", Resource: "*"}
		if len(added) == 0 || s.may(ctx, a, "update", anything, "finalizers", "", "*") == nil {
			return nil
		}
		for _, owner := range added {
			if err := s.mayBlock(ctx, a, owner); err != nil {
				return refusal(a, err)
			}
		}
		return nil
	}}}
}

func ownersOf(obj runtime.Object) []metav1.OwnerReference {
	if owned, ok := obj.(metav1.Object); ok {
		return owned.GetOwnerReferences()
	}
	return nil
}

func (s *server) mayBlock(ctx context.Context, a admission.Attributes, owner metav1.OwnerReference) error {
	gvk := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	if resource, namespaced, found := s.catalog().RouteOf(gvk); found {
		var namespace string
		if namespaced {
			namespace = a.GetNamespace()
		}
		if err := s.may(ctx, a, "update", resource, "finalizers", namespace, owner.Name); err != nil {
			return fmt.Errorf("cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: %w", err)
		}
		return nil
	}
	return fmt.Errorf("cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion %s Kind %s: %w",
		owner.APIVersion, owner.Kind, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}})
}

// may gives the authorizer's reason and error, unless it allows the writer something.
func (s *server) may(ctx context.Context, a admission.Attributes, verb string, r schema.GroupVersionResource, subresource, namespace, name string) error {
	decision, reason, err := s.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: a.GetUserInfo(), Verb: verb, ResourceRequest: true,
		APIGroup: r.Group, APIVersion: r.Version, Resource: r.Resource, Subresource: subresource, Namespace: namespace, Name: name,
	})
	if decision == authorizer.DecisionAllow {
		return nil
	}
	return fmt.Errorf("%s, %v", reason, err)
}
