package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/trace"
)

// maxStrictErrs bounds the unknown and duplicate fields that one answer names.
const maxStrictErrs = 100

var errBodyTooLarge = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", input.MaxBodyBytes))

func (x *exchange) readBody() ([]byte, error) {
	if x.body != nil {
		return x.body, nil
	}
	if x.req.ContentLength > input.MaxBodyBytes {
		x.skipBody()
		return nil, errBodyTooLarge
	}
	// A large claimed length earns its memory only as the bytes arrive.
	body := bytes.NewBuffer(make([]byte, 0, min(max(x.req.ContentLength, 0), 64<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(x.w, x.req.Body, input.MaxBodyBytes)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			x.skipBody()
			return nil, errBodyTooLarge
		}
		if errors.Is(err, os.ErrDeadlineExceeded) { // The request's own deadline.
			return nil, context.DeadlineExceeded
		}
		return nil, badRequest(fmt.Errorf("reading the body: %w", err))
	}
	x.body = body.Bytes()
	trace.EndStep(x.call, trace.Reading)
	return x.body, nil
}

// skipBody lets an HTTP/1 client finish sending, for a moment. One that reads only then would find the connection reset, and never the refusal.
func (x *exchange) skipBody() {
	if x.req.ProtoMajor == 1 && x.req.Header.Get("Expect") == "" && http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = io.CopyN(io.Discard, x.req.Body, 16*input.MaxBodyBytes) // The answer is the same.
	}
}

// readObject decodes the body of a create or an update.
func (x *exchange) readObject(fieldValidation string) (kind.Object, error) {
	k := x.endpoint.Body
	format, err := contentType(x.req, formatsOf(k))
	if err != nil {
		return nil, err
	}
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	defer trace.EndStep(x.call, trace.Decoding)
	obj := k.New()
	strictErrs, err := codec.Decode(body, format, obj)
	if err == nil {
		err = x.accept(obj, append(strictErrs, x.newerZeros(obj, format, fieldValidation)...), fieldValidation)
	}
	if err == nil {
		x.auditBody(obj)
	} else if _, worded := err.(apierrors.APIStatus); !worded {
		return nil, badRequest(fmt.Errorf("%s in version %q cannot be handled as a %s: %w", k.Kind, k.Version, k.Kind, err))
	}
	return obj, err
}

// newerZeros finds the unknown fields that decoding hides: those of later levels, sent with a zero value.
// That takes another pass over the body, so it is done only where they would refuse the request.
func (x *exchange) newerZeros(obj kind.Object, format codec.Format, fieldValidation string) (strictErrs []error) {
	if fieldValidation != metav1.FieldValidationStrict || x.endpoint.Body.Custom != nil || format == codec.Protobuf {
		return nil
	}
	var document unstructured.Unstructured
	_, _ = codec.Decode(x.body, format, &document) // A JSON patch is no object, and names no fields.
	for _, path := range level.NewerZeros(obj, document.Object, x.info.Verb == "patch") {
		strictErrs = append(strictErrs, fmt.Errorf("unknown field %q", path))
	}
	return strictErrs
}

// accept checks the type of a decoded object, prunes and defaults it, and judges its doubtful fields.
func (x *exchange) accept(obj kind.Object, strictErrs []error, fieldValidation string) error {
	k := x.endpoint.Body
	if err := checkType(obj, k); err != nil {
		return err
	}
	unknown, err := k.Normalize(obj)
	if err != nil {
		return err
	}
	for _, path := range unknown {
		strictErrs = append(strictErrs, fmt.Errorf("unknown field %q", path))
	}
	return x.judge(strictErrs, fieldValidation)
}

// checkType lets a built-in object leave its type to the route. A custom object's kind is its schema's to check.
func checkType(obj kind.Object, k *kind.Kind) error {
	given := obj.GetObjectKind().GroupVersionKind()
	switch {
	case k.Custom != nil && given.Kind == "":
		return errors.New("Object 'Kind' is missing") //nolint:staticcheck // Clients match this text.
	case k.Custom == nil && given.Kind != "" && given.Kind != k.Kind:
		return fmt.Errorf("the body is a %s", given.Kind)
	case given.GroupVersion() != k.GroupVersion && (k.Custom != nil || !given.GroupVersion().Empty()) && !slices.Contains(k.Aliases, given.GroupVersion()):
		return badRequest(fmt.Errorf("the API version in the data (%s) does not match the expected API version (%s)", given.GroupVersion(), k.GroupVersion))
	case k.Custom == nil:
		obj.GetObjectKind().SetGroupVersionKind(k.GVK())
	}
	return nil
}

func (x *exchange) judge(strictErrs []error, fieldValidation string) error {
	strictErrs = strictErrs[:min(len(strictErrs), maxStrictErrs)]
	switch {
	case len(strictErrs) == 0 || fieldValidation == metav1.FieldValidationIgnore:
	case fieldValidation == metav1.FieldValidationStrict:
		return runtime.NewStrictDecodingError(strictErrs)
	default:
		for _, strictErr := range strictErrs {
			// The YAML parser lists its findings under one heading, and a warning is one line.
			for line := range strings.Lines(strings.TrimPrefix(strictErr.Error(), "yaml: unmarshal errors:\n")) {
				warning.AddWarning(x.call, "", registry.Clip(strings.TrimSpace(line)))
			}
		}
	}
	return nil
}
