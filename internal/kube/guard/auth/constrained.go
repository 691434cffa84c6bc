package auth

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/level"
)

var statusCodecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	scheme.AddUnversionedTypes(schema.GroupVersion{Version: "v1"}, &metav1.Status{})
	return serializer.NewCodecFactory(scheme)
})

// WithConstrainedImpersonation lets a sender act as another user for just the requests that the verbs
// impersonate-on:MODE:VERB allow, or as before for all. It removes the headers, so Impersonate finds nothing left to do.
func (a *Access) WithConstrainedImpersonation(next http.Handler) http.Handler {
	if !level.Enabled("ConstrainedImpersonation") {
		return next
	}
	type filter struct {
		http.Handler
		roles uint64
	}
	var current atomic.Pointer[filter]
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, asks := req.Header["Impersonate-User"]; !asks {
			next.ServeHTTP(w, req)
			return
		}
		// The library's filter remembers what it has allowed for ten seconds. A new one for each state of the roles lets a revoked role end at once.
		roles, err := a.roles.Version()
		f := current.Load()
		if f == nil || f.roles != roles || err != nil {
			f = &filter{impersonation.WithConstrainedImpersonation(next, a.Authorizer(), statusCodecs()), roles}
			current.Store(f)
		}
		f.ServeHTTP(w, req)
	})
}

// PermitSession refuses exec, attach and port-forward to a user who may only get them. A WebSocket starts with a GET,
// so without this a role that reads all of a Pod's subresources could run commands in it.
func (a *Access) PermitSession(ctx context.Context, who user.Info, info *request.RequestInfo) error {
	if info.Verb == "create" || info.APIGroup != "" || info.Resource != "pods" || !slices.Contains([]string{"attach", "exec", "portforward"}, info.Subresource) ||
		!level.Enabled("AuthorizePodWebsocketUpgradeCreatePermission") {
		return nil
	}
	creating := *info
	creating.Verb = "create"
	switch decision, reason, err := a.Authorize(ctx, Attributes(who, &creating)); {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return apierrors.NewInternalError(err)
	default:
		return apierrors.NewForbidden(schema.GroupResource{Resource: info.Resource}, info.Name, errors.New(reason))
	}
}
