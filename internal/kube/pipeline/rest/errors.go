package rest

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

var (
	errNoRoute  = refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
	errNoMethod = refusal(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the server does not allow this method on the requested resource")
)

func refusal(code int32, reason metav1.StatusReason, message string) error {
	status := metav1.Status{Code: code, Reason: reason, Message: message}
	if code != http.StatusUnsupportedMediaType {
		status.Details = &metav1.StatusDetails{}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func badRequest(err error) error { return apierrors.NewBadRequest(registry.Clip(err.Error())) }

// maxMessageSize leaves room for a full list of causes. A longer message quotes a huge input.
const maxMessageSize = 128 << 10

// statusOf words any error as the API does.
func statusOf(err error) *metav1.Status {
	var status metav1.Status
	var worded apierrors.APIStatus
	switch {
	case errors.As(err, &worded):
		status = worded.Status()
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		status = apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0).Status()
	case errors.Is(err, storage.ErrUnavailable):
		status = apierrors.NewServiceUnavailable(registry.Clip(err.Error())).Status()
	default:
		status.Message = registry.Clip(err.Error())
	}
	if len(status.Message) > maxMessageSize {
		status.Message = registry.Clip(status.Message)
		if status.Details = status.Details.DeepCopy(); status.Details != nil {
			status.Details.Name = registry.Clip(status.Details.Name)
		}
	}
	status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusFailure
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	return &status
}

// WriteError answers with err as a Status, in an encoding that the client accepts or else as JSON.
func WriteError(w http.ResponseWriter, req *http.Request, err error) {
	status := statusOf(err)
	if listen, ok := req.Context().Value(errorListenerKey{}).(func(*http.Request, *metav1.Status)); ok {
		listen(req, status)
	}
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	if err := writeDocument(w, req, int(status.Code), codec.Item{Object: status}, plainPresentation(req)); err != nil {
		http.Error(w, status.Message, int(status.Code))
	}
}

type errorListenerKey struct{}

// WithErrorListener returns a context under which WriteError first tells listen.
func WithErrorListener(ctx context.Context, listen func(*http.Request, *metav1.Status)) context.Context {
	return context.WithValue(ctx, errorListenerKey{}, listen)
}
