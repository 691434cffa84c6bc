package server

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
	"github.com/keelson/keelson/internal/trace"
)

// withAccess finds out who is asking, records it, makes them wait their turn, and refuses what they may not do.
func (s *server) withAccess(h http.Handler) http.Handler {
	h = s.access.WithConstrainedImpersonation(s.withPermission(h))
	h = filters.WithAudit(h, s.cfg.AuditSink, s.cfg.AuditPolicy, func(_ *http.Request, info *request.RequestInfo) bool { return longRunning(info) })
	unknown := filters.WithFailedAuthenticationAudit(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		refuse(w, req, apierrors.NewUnauthorized("Unauthorized"))
	}), s.cfg.AuditSink, s.cfg.AuditPolicy)

	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := req.Context()
		who, err := s.access.Authenticate(req)
		if req.ProtoMajor == 2 && (err != nil || who.GetName() == user.Anonymous) {
			// A stranger gets one exchange for a handshake, or could flood the server with reset streams.
			w.Header().Set("Connection", "close")
		}
		if err != nil {
			s.monitor.Authenticated(req, nil)
			unknown.ServeHTTP(w, req)
			return
		}
		s.monitor.Authenticated(req, who)
		h.ServeHTTP(w, req.WithContext(request.WithUser(ctx, who)))
	})
}

func (s *server) withPermission(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := req.Context()
		info, _ := request.RequestInfoFrom(ctx)
		sender, _ := request.UserFrom(ctx)
		who, err := s.access.Impersonate(req, sender)
		if err != nil {
			refuse(w, req, err)
			return
		}
		if who != sender {
			audit.LogImpersonatedUser(ctx, who, "")
			req = req.WithContext(request.WithUser(ctx, who))
		}
		// The seat comes first, since authorizing may cost a call to a webhook.
		if err = s.gate.Enter(ctx, who, info, w.Header()); err == nil {
			err = s.access.Permit(ctx, who, s.asPermitted(ctx, who, info))
		}
		if err == nil {
			err = s.access.PermitSession(ctx, who, info)
		}
		trace.EndStep(ctx, trace.Authorization)
		if err != nil {
			refuse(w, req, err)
			return
		}
		// A stream waits its turn, but would hold a seat for hours. A watch leaves once it has sent its initial events.
		if longRunning(info) && info.Verb != "watch" {
			flowcontrol.SeatOf(ctx).Leave()
		}
		next.ServeHTTP(w, req)
	})
}

func refuse(w http.ResponseWriter, req *http.Request, err error) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	rest.WriteError(w, req, err)
}
