package auth

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// Impersonate returns the user whom a request's Impersonate-* headers name, if its
// sender may act as that user, and removes the headers. Without any it returns the sender.
func (a *Access) Impersonate(req *http.Request, sender user.Info) (user.Info, error) {
	as := takeImpersonation(req.Header)
	if as.Name == "" {
		if len(as.Groups) > 0 || len(as.Extra) > 0 || as.UID != "" {
			return nil, apierrors.NewBadRequest("requested groups, extras or a UID without impersonating a user: set the Impersonate-User header")
		}
		return sender, nil
	}
	for _, part := range partsOf(&as) {
		part.User, part.Verb, part.ResourceRequest = sender, "impersonate", true
		if decision, reason, err := a.Authorize(req.Context(), part); err != nil || decision != authorizer.DecisionAllow {
			return nil, responsewriters.ForbiddenStatusError(part, reason)
		}
	}

	if namespace, _, err := serviceaccount.SplitUsername(as.Name); err == nil && len(as.Groups) == 0 {
		as.Groups = serviceaccount.MakeGroupNames(namespace)
	}
	switch {
	case slices.Contains(as.Groups, user.AllUnauthenticated):
	case as.Name == user.Anonymous:
		as.Groups = append(as.Groups, user.AllUnauthenticated)
	case !slices.Contains(as.Groups, user.AllAuthenticated):
		as.Groups = append(as.Groups, user.AllAuthenticated)
	}
	return new(as), nil
}

func takeImpersonation(header http.Header) (as user.DefaultInfo) {
	for name, values := range header {
		switch key, isExtra := strings.CutPrefix(name, authenticationv1.ImpersonateUserExtraHeaderPrefix); {
		case name == authenticationv1.ImpersonateUserHeader:
			as.Name = header.Get(name)
		case name == authenticationv1.ImpersonateUIDHeader:
			as.UID = header.Get(name)
		case name == authenticationv1.ImpersonateGroupHeader:
			as.Groups = slices.Clone(values)
		case isExtra:
			key = strings.ToLower(key)
			if unescaped, err := url.PathUnescape(key); err == nil {
				key = unescaped
			}
			if as.Extra == nil {
				as.Extra = map[string][]string{}
			}
			as.Extra[key] = append(as.Extra[key], values...)
		default:
			continue
		}
		delete(header, name)
	}
	return as
}

// partsOf lists what must each be allowed for someone to act as a user.
func partsOf(as *user.DefaultInfo) []authorizer.AttributesRecord {
	parts := []authorizer.AttributesRecord{{Resource: "users", Name: as.Name}}
	if namespace, name, err := serviceaccount.SplitUsername(as.Name); err == nil {
		parts[0] = authorizer.AttributesRecord{Resource: "serviceaccounts", Namespace: namespace, Name: name}
	}
	for _, group := range as.Groups {
		parts = append(parts, authorizer.AttributesRecord{Resource: "groups", Name: group})
	}
	for key, values := range as.Extra {
		for _, value := range values {
			parts = append(parts, authorizer.AttributesRecord{
				APIGroup: authenticationv1.GroupName, APIVersion: "v1", Resource: "userextras", Subresource: key, Name: value,
			})
		}
	}
	if as.UID != "" {
		parts = append(parts, authorizer.AttributesRecord{APIGroup: authenticationv1.GroupName, APIVersion: "v1", Resource: "uids", Name: as.UID})
	}
	return parts
}
