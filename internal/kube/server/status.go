package server

import (
	"context"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/memory"
)

// addOwnState completes a report with what is wrong in the server itself.
func (s *server) addOwnState(req *http.Request, report *health.Report) {
	if report.StoreError == "" {
		report.Unreadable = s.unreadable()
	}
	report.ShortOfMemory = memory.Now().Pressure > memory.Ample
	for _, check := range s.cfg.ReadyChecks {
		if check.Check(req) != nil {
			report.FailedChecks = append(report.FailedChecks, check.Name())
		}
	}
	if s.drain.announced.Load() {
		report.FailedChecks = append(report.FailedChecks, "shutdown")
	}
}

// unreadable names the resources with an object that can't be read. It looks at what is vital or encrypted, and at ConfigMaps, which often were.
func (s *server) unreadable() (names []string) {
	for _, r := range s.registry.Catalog().Resources {
		name := r.Stored().GroupResource()
		matters := vital(name) || name.String() == "configmaps" || s.cfg.Transformer != nil && s.cfg.Transformer(name) != nil
		if matters && r.Stored().Serves("watch") && readAll(s.registry, r) != nil {
			names = append(names, name.String())
		}
	}
	return names
}

// asPermitted lets whoever may get each single health check get the status too. So system:monitoring may, and its role stays kube-apiserver's.
func (s *server) asPermitted(ctx context.Context, who user.Info, info *request.RequestInfo) *request.RequestInfo {
	if info.Path != health.Path {
		return info
	}
	check := *info
	check.Path = "/healthz" + health.Path
	if decision, _, _ := s.access.Authorize(ctx, auth.Attributes(who, &check)); decision == authorizer.DecisionAllow {
		return &check
	}
	return info
}
