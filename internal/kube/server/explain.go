package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/kube/pipeline/rest"
)

// maxReasonRunes keeps a refusal that quotes a large object to a readable line.
const maxReasonRunes = 1000

// baseContext is the one that all requests start from.
func (cfg *Config) baseContext() context.Context {
	if !cfg.Explain {
		return context.Background()
	}
	return rest.WithErrorListener(context.Background(), func(req *http.Request, status *metav1.Status) { logRefusal(cfg.Logger, req, status) })
}

// logWarnings logs the warning Events that are written from now on.
func logWarnings(api kind.API, logger *slog.Logger) error {
	var caughtUp atomic.Bool
	defer caughtUp.Store(true)
	return listers.Follow(api, corev1.SchemeGroupVersion.WithResource("events"), func(c kind.Change) {
		if c.Deleted || !caughtUp.Load() {
			return
		}
		if event, err := listers.Decode[*corev1.Event](c); err == nil && event.Type == corev1.EventTypeWarning {
			about := event.InvolvedObject
			logger.Warn("a warning Event", "object", about.Kind+"/"+about.Name, "namespace", about.Namespace, "reason", event.Reason, "message", clip(event.Message))
		}
	})
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxReasonRunes, text) }

// logRefusal says who was refused what, and why. A read of something that isn't there is how clients ask, and is left out.
func logRefusal(logger *slog.Logger, req *http.Request, status *metav1.Status) {
	info, known := request.RequestInfoFrom(req.Context())
	if !known || req.Method == http.MethodGet && status.Code == http.StatusNotFound {
		return
	}
	user, object, reason := "unknown", info.Path, status.Message
	if who, ok := request.UserFrom(req.Context()); ok {
		user = who.GetName()
	}
	details := cmp.Or(status.Details, &metav1.StatusDetails{})
	if info.IsResourceRequest {
		name := info.Name
		if name == "" && status.Code != http.StatusNotFound { // A create's is in its body. What it can't find is its namespace.
			name = details.Name
		}
		object = path.Join(info.Resource, name, info.Subresource)
	}
	if holdsCredentials(info) && status.Code != http.StatusForbidden && status.Code != http.StatusNotFound && status.Code != http.StatusConflict {
		reason = string(status.Reason) // The message may quote the body.
		for _, cause := range details.Causes {
			reason += " " + cause.Field
		}
	}
	logger.Warn("refused a request", "user", user, "verb", info.Verb, "object", object, "namespace", info.Namespace,
		"code", status.Code, "reason", clip(reason))
}

func holdsCredentials(info *request.RequestInfo) bool {
	return info.Resource == "secrets" || info.Resource == "tokenreviews"
}
