package builtin

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// tokenRequests is the token subresource of a ServiceAccount.
func tokenRequests(access *auth.Access) kind.Subresource {
	type request = *authenticationv1.TokenRequest
	as := authenticationv1.SchemeGroupVersion.WithKind("TokenRequest").GroupKind()
	rules := questionRules(as, func(e *kind.Errors, obj request) {
		if attestations := obj.Spec.Attestations; len(attestations) > 0 { // Tokens for webhooks are alpha.
			e.Invalid(specPath.Child("attestations"), attestations, "attestations may only be specified with a webhook bound object reference")
			return
		}
		switch at, seconds := specPath.Child("expirationSeconds"), *obj.Spec.ExpirationSeconds; {
		case seconds < 10*60:
			e.Invalid(at, seconds, "may not specify a duration less than 10 minutes")
		case seconds > 1<<32:
			e.Invalid(at, seconds, "may not specify a duration larger than 2^32 seconds")
		}
	})
	// A policy must see whose token it is, and for which audiences.
	rules.Prepare = func(r *kind.Request, obj, _ request) {
		kind.FillZero(&obj.Name, r.Name)
		if len(obj.Spec.Audiences) == 0 {
			obj.Spec.Audiences = slices.Clone(access.ServiceAccounts().Audiences())
		}
	}
	return kind.Action("token", kind.Spec[request]{
		GroupVersion: authenticationv1.SchemeGroupVersion,
		Names:        kind.Names{Namespaced: true},
		Default:      func(obj request) { kind.Fill(&obj.Spec.ExpirationSeconds, 60*60) },
		Rules:        rules,
		Answer: func(r *kind.Request, obj request) (runtime.Object, error) {
			if obj.Name != r.Name {
				return nil, apierrors.NewInvalid(as, r.Name, field.ErrorList{
					field.Invalid(metadataPath.Child("name"), obj.Name, "must match the service account name if specified"),
				})
			}
			return obj, access.ServiceAccounts().Issue(r, r.Namespace, r.Name, obj)
		},
	})
}
