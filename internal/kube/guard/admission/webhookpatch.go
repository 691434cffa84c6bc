package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// A mutating webhook often copies what a tenant wrote into its patch, so a patch gets the checks of a client's.
// The library applies and decodes it in one go, so the checks run where the answer arrives: in the transport.
// There, a patch that fails them becomes a denial, which no failure policy ignores.

type creatorKey struct{}

// withPatchChecks gives the transport the means to find an object's Go type, and checks what the webhooks made of the object.
func withPatchChecks(dispatch step) step {
	return func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		if err := dispatch(context.WithValue(ctx, creatorKey{}, o.GetObjectCreater()), a, o); err != nil || a.GetObject() == nil {
			return err
		}
		if err := input.CheckEncodable(a.GetObject()); err != nil {
			return apierrors.NewBadRequest("after mutating webhooks: " + err.Error())
		}
		return nil
	}
}

// checkingPatches adds the checks to the clients that next configures.
func checkingPatches(next webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	wrap := func(client *rest.Config, err error) (*rest.Config, error) {
		if err != nil {
			return nil, err
		}
		client = rest.CopyConfig(client)
		client.Wrap(func(next http.RoundTripper) http.RoundTripper { return patchChecker{next} })
		return client, nil
	}
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(hostPort string) (*rest.Config, error) { return wrap(next.ClientConfigFor(hostPort)) },
		ClientConfigForServiceFunc: func(name, namespace string, port int) (*rest.Config, error) {
			return wrap(next.ClientConfigForService(name, namespace, port))
		},
	}
}

type patchChecker struct{ next http.RoundTripper }

func (c patchChecker) WrappedRoundTripper() http.RoundTripper { return c.next }

// reviewDecoder reads every encoding that the library's client does. With no types to go by, it reads both versions of a review as v1.
var reviewDecoder = sync.OnceValue(func() runtime.Decoder {
	return serializer.NewCodecFactory(runtime.NewScheme()).UniversalDeserializer()
})

func (c patchChecker) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(req)
	creator, mutates := req.Context().Value(creatorKey{}).(runtime.ObjectCreater)
	if err != nil || !mutates {
		return response, err
	}
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	var review admissionv1.AdmissionReview
	if _, gvk, err := reviewDecoder().Decode(answer, nil, &review); err == nil && review.Response != nil && review.Response.Allowed {
		if flaw := checkPatch(review.Response.Patch, req, creator); flaw != nil {
			review.SetGroupVersionKind(*gvk)
			review.Response.Allowed, review.Response.Patch, review.Response.PatchType = false, nil, nil
			review.Response.Result = &apierrors.NewBadRequest("its patch can't be applied: " + flaw.Error()).ErrStatus
			if answer, err = json.Marshal(review); err != nil {
				return nil, err
			}
			response.Header.Set("Content-Type", runtime.ContentTypeJSON)
		}
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(answer)), int64(len(answer))
	return response, nil
}

// checkPatch leaves it to the library to report a patch that can't be read or doesn't fit the object.
func checkPatch(text []byte, req *http.Request, creator runtime.ObjectCreater) error {
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil
	}
	// Nearly every patch can be judged by its own text.
	if !input.Relocates(patch) && !quantity.MayHoldTooLong(text) {
		return input.CheckPatch(patch, nil)
	}
	sent, err := sentRequest(req)
	if err != nil {
		return fmt.Errorf("read the review again: %w", err)
	}
	patched, err := input.ApplyPatch(patch, sent.Object.Raw)
	if errors.Is(err, input.ErrTooDeep) {
		return err
	}
	obj, _ := creator.New(schema.GroupVersionKind(sent.Kind))
	if err != nil || obj == nil {
		return nil
	}
	return quantity.CheckJSON(patched, reflect.TypeOf(obj))
}

func sentRequest(req *http.Request) (*admissionv1.AdmissionRequest, error) {
	if req.GetBody == nil {
		return nil, errors.New("it is gone")
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{}}
	err = json.NewDecoder(body).Decode(&review)
	return review.Request, errors.Join(err, body.Close())
}
