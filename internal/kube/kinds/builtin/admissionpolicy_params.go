package builtin

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissionv1beta1 "k8s.io/api/admissionregistration/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A paramGuard lets a policy or a binding name only parameters that its writer may read:
// the server reads them with its own rights, and a policy's messages can quote them.
type paramGuard struct{ access *auth.Access }

var (
	policiesResource = admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")
	anyResource      = schema.GroupVersionResource{Group: "*", Version: "*", Resource: "*"}
)

func (g paramGuard) policy(r *kind.Request, p, old *admissionPolicy) error {
	if old != nil && same(p.Spec.ParamKind, old.Spec.ParamKind) {
		return nil
	}
	return g.paramKind(r, p, p.Spec.ParamKind)
}

func (g paramGuard) mutatingPolicy(r *kind.Request, p, old *mutatingPolicy) error {
	if old != nil && same(p.Spec.ParamKind, old.Spec.ParamKind) {
		return nil
	}
	return g.paramKind(r, p, p.Spec.ParamKind)
}

func (g paramGuard) paramKind(r *kind.Request, policy kind.Object, params *admissionv1.ParamKind) error {
	if params == nil {
		return nil
	}
	if resource, _ := paramResource(r, params); g.allows(r, "get", resource, "*", "*") {
		return nil
	}
	return forbidField(policy, specPath.Child("paramKind"), fmt.Sprintf(
		`user %v must have "get" permission on all objects of the referenced paramKind (kind=%s, apiVersion=%s)`, r.User, params.Kind, params.APIVersion))
}

func (g paramGuard) binding(r *kind.Request, b, _ *policyBinding) error {
	return g.paramRef(r, b, b.Spec.ParamRef, kind.Ref{Resource: policiesResource, Name: b.Spec.PolicyName})
}

func (g paramGuard) mutatingBinding(r *kind.Request, b, _ *mutatingBinding) error {
	policies := r.Resource.GroupVersion().WithResource("mutatingadmissionpolicies")
	return g.paramRef(r, b, b.Spec.ParamRef, kind.Ref{Resource: policies, Name: b.Spec.PolicyName})
}

func paramKindOf(policy kind.Object) *admissionv1.ParamKind {
	switch p := policy.(type) {
	case *admissionPolicy:
		return p.Spec.ParamKind
	case *mutatingPolicy:
		return p.Spec.ParamKind
	}
	return (*admissionv1.ParamKind)(policy.(*admissionv1beta1.MutatingAdmissionPolicy).Spec.ParamKind)
}

// paramRef judges every write, since any change of a binding can put its parameters to a new use.
func (g paramGuard) paramRef(r *kind.Request, binding kind.Object, ref *admissionv1.ParamRef, policy kind.Ref) error {
	if ref == nil {
		return nil
	}
	if err := r.API.Sync(r); err != nil { // Another server may just have changed the policy.
		return err
	}
	resource, failedTo := anyResource, ""
	if p, err := r.API.Get(r, policy); err != nil {
		failedTo = "get policy " + policy.Name
	} else if params := paramKindOf(p); params != nil {
		resource, failedTo = paramResource(r, params)
	}
	verb := "get"
	if ref.Name == "" {
		verb = "list"
	}
	if g.allows(r, verb, resource, ref.Namespace, ref.Name) {
		return nil
	}
	detail := fmt.Sprintf("user %v does not have %q permission on the object referenced by paramRef", r.User, verb)
	if failedTo != "" {
		detail = fmt.Sprintf("unable to %s to determine minimum required permissions and user %v does not have %q permission for all groups, versions and resources",
			failedTo, r.User, verb)
	}
	return forbidField(binding, specPath.Child("paramRef"), detail)
}

// paramResource finds the route of a kind. What it can't tell is "*", and then failedTo names the step that failed.
func paramResource(r *kind.Request, params *admissionv1.ParamKind) (resource schema.GroupVersionResource, failedTo string) {
	version, err := schema.ParseGroupVersion(params.APIVersion)
	if err != nil {
		return anyResource, fmt.Sprintf("parse paramKind &{%s %s}", params.APIVersion, params.Kind)
	}
	for _, k := range r.API.Catalog().Served {
		if k.GVK() == version.WithKind(params.Kind) {
			return k.GVR(), ""
		}
	}
	return version.WithResource("*"), fmt.Sprintf("resolve paramKind &{%s %s}", params.APIVersion, params.Kind)
}

func (g paramGuard) allows(r *kind.Request, verb string, resource schema.GroupVersionResource, namespace, name string) bool {
	decision, _, _ := g.access.Authorize(r, authorizer.AttributesRecord{
		User: r.User, Verb: verb, ResourceRequest: true,
		APIGroup: resource.Group, APIVersion: resource.Version, Resource: resource.Resource, Namespace: namespace, Name: name,
	})
	return decision == authorizer.DecisionAllow
}
