package auth

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// Authorizer returns Authorize in the form that the libraries take.
func (a *Access) Authorizer() authorizer.Authorizer { return authorizer.AuthorizerFunc(a.Authorize) }

// Authorize allows system:masters everything, and others what the first authorizer with an opinion allows.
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
	for _, next := range a.chain() {
		decision, reason, err := next.authorize(ctx, attributes)
		if decision != authorizer.DecisionNoOpinion {
			return decision, reason, err
		}
		if reason != "" {
			if level.AtLeast(37) {
				reason = next.name + ": " + reason
			}
			reasons = append(reasons, reason)
		}
		errs = append(errs, err)
	}
	return authorizer.DecisionNoOpinion, strings.Join(reasons, "\n"), errors.Join(errs...)
}

// Permit returns Forbidden unless the user may make the request. An audited request gets a note of why.
func (a *Access) Permit(ctx context.Context, who user.Info, info *request.RequestInfo) error {
	attributes := Attributes(who, info)
	decision, reason, err := a.Authorize(ctx, attributes)
	switch event := audit.AuditContextFrom(ctx); {
	case !event.Enabled() || event.GetEventLevel() == "": // It counts as enabled where no policy has judged it.
	case decision == authorizer.DecisionAllow:
		audit.AddAuditAnnotations(ctx, decisionNote, "allow", reasonNote, reason)
	case err != nil:
		audit.AddAuditAnnotation(ctx, reasonNote, "internal error")
	default:
		audit.AddAuditAnnotations(ctx, decisionNote, "forbid", reasonNote, reason)
	}
	return kind.UnlessAllowed(attributes, decision, reason, err)
}

const (
	decisionNote = "authorization.k8s.io/decision"
	reasonNote   = "authorization.k8s.io/reason"
)

// Attributes describes a request as authorizers and audit policies see it.
func Attributes(who user.Info, info *request.RequestInfo) authorizer.Attributes {
	return &requestAttributes{info: info, AttributesRecord: authorizer.AttributesRecord{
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
	}}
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
