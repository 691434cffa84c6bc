package flags

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"

	"golang.org/x/time/rate"

	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
)

// A libraryLog takes the libraries' lines. Some packages write one for every request that a webhook or a key fails, which would
// flood the log. Those are told apart by the package that wrote them, never by their words, which change and which quote clients.
type libraryLog struct {
	slog.Handler
	transforms *rate.Sometimes
}

func (l libraryLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return libraryLog{l.Handler.WithAttrs(attrs), l.transforms}
}

func (l libraryLog) WithGroup(name string) slog.Handler {
	return libraryLog{l.Handler.WithGroup(name), l.transforms}
}

func (l libraryLog) Handle(ctx context.Context, record slog.Record) (err error) {
	switch packageOf(record.PC) {
	case "k8s.io/apiserver/pkg/storage/value": // Whoever reads the object is told.
		l.transforms.Do(func() { err = l.Handler.Handle(ctx, record) })
		return err
	case "k8s.io/apiserver/pkg/admission/plugin/webhook/mutating", "k8s.io/apiserver/pkg/admission/plugin/webhook/validating":
		for attr := range record.Attrs {
			if cause, ok := attr.Value.Any().(error); ok {
				webhookhealth.NoteAdmission(cause)
			}
		}
	case "k8s.io/apiserver/plugin/pkg/authenticator/token/webhook":
		// Its caller can't tell a failed call from a token that the webhook refused with a reason.
		if record.Level >= slog.LevelError {
			webhookhealth.Note("authentication", webhookhealth.Closed, errors.New(record.Message))
		}
	case "k8s.io/apiserver/plugin/pkg/authorizer/webhook", "k8s.io/client-go/rest": // Their callers get the error.
	case "k8s.io/streaming/pkg/httpstream/wsstream": // It reports an error whenever the server ends a session, as after every exec.
	case "k8s.io/apiserver/pkg/endpoints/request", "k8s.io/apiserver/pkg/server/flagz", "k8s.io/apiserver/pkg/server/statusz":
		// They report a malformed query or Accept header, of which the client is told.
	default:
		return l.Handler.Handle(ctx, record)
	}
	if record.Level = slog.LevelDebug; l.Enabled(ctx, record.Level) {
		return l.Handler.Handle(ctx, record)
	}
	return nil
}

func packageOf(pc uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	parent := frame.Function[:strings.LastIndexByte(frame.Function, '/')+1]
	name, _, _ := strings.Cut(frame.Function[len(parent):], ".")
	return parent + name
}
