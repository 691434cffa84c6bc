package rest

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	auditapi "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
)

// A request's audit event gets its bodies here. One that isn't audited at their level pays only for asking.

func audits(ctx context.Context, level auditapi.Level) bool {
	event := audit.AuditContextFrom(ctx)
	return event != nil && event.GetEventLevel().GreaterOrEqual(level)
}

// auditBody also gives the event the name of an object that is created.
func (x *exchange) auditBody(obj runtime.Object) {
	if audits(x.call, auditapi.LevelMetadata) {
		encoder := auditEncoder{skip: !audits(x.call, auditapi.LevelRequest)}
		audit.LogRequestObject(x.call, obj, schema.GroupVersion{}, x.call.Resource, x.call.Subresource, encoder.negotiated())
	}
}

func (x *exchange) auditDeleteOptions(options metav1.DeleteOptions) {
	if options.Kind == "" {
		options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
	}
	x.auditBody(&options)
}

// auditPatch leaves out a patch that doesn't parse, or the whole event couldn't be written.
func (x *exchange) auditPatch(body []byte, format codec.Format) {
	if audits(x.call, auditapi.LevelRequest) {
		if patch, _, err := codec.ToJSON(body, format); err == nil && json.Valid(patch) {
			audit.LogRequestPatch(x.call, patch)
		}
	}
}

func auditAnswer(ctx context.Context, item codec.Item) error {
	level := auditapi.LevelRequestResponse
	if _, isStatus := item.Object.(*metav1.Status); isStatus {
		level = auditapi.LevelMetadata
	}
	if !audits(ctx, level) {
		return nil
	}
	obj, err := item.Decode()
	if err == nil {
		audit.LogResponseObject(ctx, obj, schema.GroupVersion{}, auditEncoder{}.negotiated())
	}
	return err
}

func (x *exchange) auditList(listType schema.GroupVersionKind, page *registry.Page, shape func(codec.Item) (codec.Item, error)) error {
	if !audits(x.call, auditapi.LevelRequestResponse) {
		return nil
	}
	list, err := x.jsonListing(listType, page, shape)
	text := list.head
	for i := 0; i < list.count && err == nil; i++ {
		text, err = list.appendItem(text, i)
	}
	if err != nil {
		return err
	}
	whole := &unstructured.UnstructuredList{}
	if err := whole.UnmarshalJSON(append(text, list.tail...)); err != nil {
		return err
	}
	return auditAnswer(x.call, codec.Item{Object: whole})
}

// auditEncoder is the library's way to our JSON. It never decodes.
type auditEncoder struct {
	skip bool // The library encodes a request even when it will keep only the name.
}

func (e auditEncoder) negotiated() runtime.NegotiatedSerializer {
	return runtime.NewSimpleNegotiatedSerializer(runtime.SerializerInfo{MediaType: runtime.ContentTypeJSON, Serializer: e})
}

func (auditEncoder) Decode([]byte, *schema.GroupVersionKind, runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	return nil, nil, errors.ErrUnsupported
}

func (auditEncoder) Identifier() runtime.Identifier { return "audit" }

func (e auditEncoder) Encode(obj runtime.Object, w io.Writer) error {
	if e.skip {
		return nil
	}
	return json.NewEncoder(w).Encode(obj)
}
