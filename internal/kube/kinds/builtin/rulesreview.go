package builtin

import (
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

func selfSubjectRulesReviews(access *auth.Access) *kind.Resource {
	type review = *authorizationv1.SelfSubjectRulesReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authorizationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "selfsubjectrulesreviews"},
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			if obj.Spec.Namespace == "" {
				return nil, apierrors.NewBadRequest("no namespace on request")
			}
			return &authorizationv1.SelfSubjectRulesReview{TypeMeta: obj.TypeMeta, Status: reviewRules(access, r, obj.Spec.Namespace)}, nil
		},
	})
}

func reviewRules(access *auth.Access, r *kind.Request, namespace string) authorizationv1.SubjectRulesReviewStatus {
	status := authorizationv1.SubjectRulesReviewStatus{
		ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{},
	}
	rules, incomplete, err := access.Rules(r.User, namespace)
	status.Incomplete = incomplete
	for _, rule := range rules {
		if len(rule.Resources) > 0 {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		}
	}
	if err != nil {
		status.EvaluationError = err.Error()
	}
	return status
}
