package auth

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Authorizer returns Authorize in the form that the libraries take.
func (a *Access) Authorizer() authorizer.Authorizer { return authorizer.AuthorizerFunc(a.Authorize) }

// Authorize allows system:masters everything, and others what the Node authorizer or RBAC allows.
func (a *Access) Authorize(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	who := attributes.GetUser()
	if who == nil {
		return authorizer.DecisionNoOpinion, "", errors.New("no user on request")
	}
	if slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup) {
		return authorizer.DecisionAllow, "", nil
	}
	var reasons []string
	var errs []error
	for _, next := range a.authorizers {
		decision, reason, err := next.Authorize(ctx, attributes)
		if decision != authorizer.DecisionNoOpinion {
			return decision, reason, err
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
		errs = append(errs, err)
	}
	return authorizer.DecisionNoOpinion, strings.Join(reasons, "\n"), errors.Join(errs...)
}

// Permit returns Forbidden unless the user may make the request.
func (a *Access) Permit(ctx context.Context, who user.Info, info *request.RequestInfo) error {
	return a.permit(ctx, &requestAttributes{info: info, AttributesRecord: authorizer.AttributesRecord{
		User:            who,
		Verb:            info.Verb,
		ResourceRequest: info.IsResourceRequest,
		Path:            info.Path,
		APIGroup:        info.APIGroup,
		APIVersion:      info.APIVersion,
		Resource:        info.Resource,
		Subresource:     info.Subresource,
		Namespace:       info.Namespace,
		Name:            info.Name,
	}})
}

func (a *Access) permit(ctx context.Context, attributes authorizer.Attributes) error {
	decision, reason, err := a.Authorize(ctx, attributes)
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return apierrors.NewInternalError(err)
	}
	return responsewriters.ForbiddenStatusError(attributes, reason)
}

// requestAttributes parses a request's selectors only for an authorizer that asks.
type requestAttributes struct {
	authorizer.AttributesRecord
	info *request.RequestInfo
}

func (r *requestAttributes) GetFieldSelector() (fields.Requirements, error) {
	selector, err := fields.ParseSelector(r.info.FieldSelector)
	if err != nil {
		return nil, err
	}
	return selector.Requirements(), nil
}

func (r *requestAttributes) GetLabelSelector() (labels.Requirements, error) {
	return labels.ParseToRequirements(r.info.LabelSelector)
}
