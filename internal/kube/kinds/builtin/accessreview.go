package builtin

import (
	"cmp"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// untypedReview is the kind that the reference names in the error for any invalid access review.
var untypedReview = schema.GroupKind{Group: authorizationv1.GroupName}

// questionRules validate a request that is never stored, so that its error names no object.
func questionRules[T kind.Object](as schema.GroupKind, validate func(e *kind.Errors, obj T)) kind.Rules[T] {
	return kind.Rules[T]{Guard: func(_ *kind.Request, obj, _ T) error {
		var e kind.Errors
		if validate(&e, obj); len(e.List) > 0 {
			return apierrors.NewInvalid(as, "", e.List)
		}
		return nil
	}}
}

func subjectAccessReviews(access *auth.Access) *kind.Resource {
	type review = *authorizationv1.SubjectAccessReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authorizationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "subjectaccessreviews"},
		Rules: questionRules(untypedReview, func(e *kind.Errors, obj review) {
			checkReviewSpec(e, &obj.Spec)
			checkReviewMetadata(e, obj.ObjectMeta, "must be empty")
		}),
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			obj.Status = reviewAccess(access, r, reviewedUser(&obj.Spec), obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
			return obj, nil
		},
	})
}

func localSubjectAccessReviews(access *auth.Access) *kind.Resource {
	type review = *authorizationv1.LocalSubjectAccessReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authorizationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "localsubjectaccessreviews", Namespaced: true},
		Rules: questionRules(untypedReview, func(e *kind.Errors, obj review) {
			checkReviewSpec(e, &obj.Spec)
			checkReviewMetadata(e, obj.ObjectMeta, "must be empty except for namespace")
			if resource := obj.Spec.ResourceAttributes; resource != nil && resource.Namespace != obj.Namespace {
				e.Invalid(specPath.Child("resourceAttributes", "namespace"), resource.Namespace, "must match metadata.namespace")
			}
			if obj.Spec.NonResourceAttributes != nil {
				e.Invalid(specPath.Child("nonResourceAttributes"), obj.Spec.NonResourceAttributes, "disallowed on this kind of request")
			}
		}),
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			obj.Status = reviewAccess(access, r, reviewedUser(&obj.Spec), obj.Spec.ResourceAttributes, nil)
			return obj, nil
		},
	})
}

func selfSubjectAccessReviews(access *auth.Access) *kind.Resource {
	type review = *authorizationv1.SelfSubjectAccessReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authorizationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "selfsubjectaccessreviews"},
		Rules: questionRules(untypedReview, func(e *kind.Errors, obj review) {
			checkReviewAttributes(e, obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
			checkReviewMetadata(e, obj.ObjectMeta, "must be empty")
		}),
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			obj.Status = reviewAccess(access, r, r.User, obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
			return obj, nil
		},
	})
}

func checkReviewMetadata(e *kind.Errors, meta metav1.ObjectMeta, detail string) {
	if !same(meta, metav1.ObjectMeta{Namespace: meta.Namespace, ManagedFields: meta.ManagedFields}) {
		e.Invalid(metadataPath, meta, detail)
	}
}

func checkReviewSpec(e *kind.Errors, spec *authorizationv1.SubjectAccessReviewSpec) {
	checkReviewAttributes(e, spec.ResourceAttributes, spec.NonResourceAttributes)
	if spec.User == "" && len(spec.Groups) == 0 {
		e.Invalid(specPath.Child("user"), spec.User, "at least one of user or group must be specified")
	}
}

func checkReviewAttributes(e *kind.Errors, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) {
	const exactlyOne = "exactly one of nonResourceAttributes or resourceAttributes must be specified"
	at := specPath.Child("resourceAttributes")
	if resource == nil {
		if path == nil {
			e.Invalid(level.Since(37, specPath, at), path, exactlyOne)
		}
		return
	}
	if path != nil {
		e.Add(level.Since(37,
			field.Invalid(specPath, path, exactlyOne),
			field.Invalid(specPath.Child("nonResourceAttributes"), path, "cannot be specified in combination with resourceAttributes")))
	}
	if s := resource.FieldSelector; s != nil {
		checkReviewSelector(e, at.Child("fieldSelector"), s.RawSelector, s.Requirements,
			metavalidation.ValidateFieldSelectorRequirement, metavalidation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})
	}
	if s := resource.LabelSelector; s != nil {
		checkReviewSelector(e, at.Child("labelSelector"), s.RawSelector, s.Requirements,
			metavalidation.ValidateLabelSelectorRequirement, metavalidation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})
	}
}

func checkReviewSelector[R, O any](e *kind.Errors, at *field.Path, raw string, requirements []R, check func(R, O, *field.Path) field.ErrorList, options O) {
	if raw != "" && len(requirements) > 0 {
		e.Invalid(at.Child("rawSelector"), raw, "may not specified at the same time as requirements")
	}
	if raw == "" && len(requirements) == 0 {
		e.Required(at.Child("requirements"), fmt.Sprintf("when %s is specified, requirements or rawSelector is required", at))
	}
	for i, requirement := range requirements {
		e.Add(check(requirement, options, at.Child("requirements").Index(i))...)
	}
}

func reviewedUser(spec *authorizationv1.SubjectAccessReviewSpec) user.Info {
	who := &user.DefaultInfo{Name: spec.User, UID: spec.UID, Groups: spec.Groups, Extra: map[string][]string{}}
	for key, values := range spec.Extra {
		who.Extra[key] = values
	}
	return who
}

func reviewAccess(access *auth.Access, r *kind.Request, who user.Info,
	resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes,
) authorizationv1.SubjectAccessReviewStatus {
	var a authorizer.AttributesRecord
	if resource == nil {
		a = authorizer.AttributesRecord{User: who, Verb: path.Verb, Path: path.Path}
	} else {
		a = authorizer.AttributesRecord{
			User: who, Verb: resource.Verb, ResourceRequest: true, APIGroup: resource.Group, APIVersion: cmp.Or(resource.Version, "*"),
			Resource: resource.Resource, Subresource: resource.Subresource, Namespace: resource.Namespace, Name: resource.Name,
		}
		a.FieldSelectorRequirements, a.FieldSelectorParsingErr = reviewedFields(resource.FieldSelector)
		a.LabelSelectorRequirements, a.LabelSelectorParsingErr = reviewedLabels(resource.LabelSelector)
	}
	decision, reason, err := access.Authorize(r, a)

	var problems []string
	if err != nil {
		problems = append(problems, err.Error())
	}
	if a.FieldSelectorParsingErr != nil {
		problems = append(problems, ignoredSelector("fieldSelector", len(a.FieldSelectorRequirements)))
	}
	if a.LabelSelectorParsingErr != nil {
		problems = append(problems, ignoredSelector("labelSelector", len(a.LabelSelectorRequirements)))
	}
	return authorizationv1.SubjectAccessReviewStatus{
		Allowed: decision == authorizer.DecisionAllow, Denied: decision == authorizer.DecisionDeny,
		Reason: reason, EvaluationError: strings.Join(problems, "; "),
	}
}

func ignoredSelector(name string, understood int) string {
	if understood > 0 {
		name += " partially"
	}
	return "spec.resourceAttributes." + name + " ignored due to parse error"
}

// reviewedFields returns the requirements that it understands. Leaving one out
// only widens the question, so it can't turn a no into a yes. The same goes for reviewedLabels.
func reviewedFields(s *authorizationv1.FieldSelectorAttributes) (fields.Requirements, error) {
	if s == nil {
		return nil, nil
	}
	selector, err := fields.ParseSelector(s.RawSelector)
	if err != nil {
		return nil, err
	}
	understood := selector.Requirements()
	var errs []error
	for _, r := range s.Requirements {
		switch {
		case len(r.Values) == 1 && r.Operator == metav1.FieldSelectorOpIn:
			understood = append(understood, fields.Requirement{Field: r.Key, Operator: selection.Equals, Value: r.Values[0]})
		case len(r.Values) == 1 && r.Operator == metav1.FieldSelectorOpNotIn:
			understood = append(understood, fields.Requirement{Field: r.Key, Operator: selection.NotEquals, Value: r.Values[0]})
		default:
			errs = append(errs, fmt.Errorf("a field selector can't say %s %s %q", r.Key, r.Operator, r.Values))
		}
	}
	return understood, utilerrors.NewAggregate(errs)
}

func reviewedLabels(s *authorizationv1.LabelSelectorAttributes) (labels.Requirements, error) {
	if s == nil {
		return nil, nil
	}
	understood, err := labels.ParseToRequirements(s.RawSelector)
	errs := []error{err}
	for i := range s.Requirements {
		selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: s.Requirements[i : i+1]})
		if errs = append(errs, err); err == nil {
			requirements, _ := selector.Requirements()
			understood = append(understood, requirements...)
		}
	}
	return understood, utilerrors.NewAggregate(errs)
}
