package auditlog

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A Trail audits the writes that controllers make in process, as if they had come from a client. The zero Trail audits nothing.
type Trail struct {
	Policy audit.PolicyRuleEvaluator
	Sink   audit.Sink
}

// A Write does the work of one request, and returns the bodies that a client would have sent and got. Either may be nil.
type Write func(ctx context.Context) (sent, answer runtime.Object, err error)

// Record does a write. It is audited if its ref names an actor, and then fails as a request does if a strict sink takes no event.
func (t Trail) Record(ctx context.Context, verb string, ref kind.Ref, write Write) error {
	if t.Sink == nil || t.Policy == nil || ref.As == nil {
		_, _, err := write(ctx)
		return err
	}
	attributes := attributesOf(verb, ref)
	rule := t.Policy.EvaluatePolicyRule(attributes)
	if rule.Level == auditinternal.LevelNone {
		_, _, err := write(ctx)
		return err
	}
	ctx = audit.WithAuditContext(ctx)
	event := audit.AuditContextFrom(ctx)
	audit.WithAuditID(ctx, uuid.NewUUID())
	if err := event.Init(rule, t.Sink); err != nil {
		return err
	}
	req := &http.Request{URL: &url.URL{Path: attributes.Path}, Header: http.Header{"User-Agent": {"keelson"}}}
	audit.LogRequestMetadata(ctx, req, time.Now(), attributes)
	if !event.ProcessEventStage(ctx, auditinternal.StageRequestReceived) {
		return errors.New("the write was not made, because its audit event could not be stored")
	}
	sent, answer, err := write(ctx)
	if sent != nil && rule.Level.GreaterOrEqual(auditinternal.LevelRequest) {
		event.LogRequestPatch(encode(sent, rule))
	}
	var body *runtime.Unknown
	if answer != nil && rule.Level.GreaterOrEqual(auditinternal.LevelRequestResponse) {
		body = &runtime.Unknown{Raw: encode(answer, rule), ContentType: runtime.ContentTypeJSON}
	}
	event.LogResponseObject(statusOf(verb, err), body)
	event.ProcessEventStage(ctx, auditinternal.StageResponseComplete)
	return err
}

func attributesOf(verb string, ref kind.Ref) authorizer.AttributesRecord {
	a := authorizer.AttributesRecord{
		User: ref.As.User, Verb: verb, ResourceRequest: true, Namespace: ref.Namespace, Name: ref.Name,
		APIGroup: ref.Resource.Group, APIVersion: ref.Resource.Version, Resource: ref.Resource.Resource, Subresource: ref.Subresource,
	}
	if a.Path = path.Join("/apis", a.APIGroup, a.APIVersion); a.APIGroup == "" {
		a.Path = path.Join("/api", a.APIVersion)
	}
	if a.Namespace != "" {
		a.Path = path.Join(a.Path, "namespaces", a.Namespace)
	}
	if a.Path = path.Join(a.Path, a.Resource); verb != "create" || a.Subresource != "" {
		a.Path = path.Join(a.Path, a.Name, a.Subresource)
	}
	if a.APIGroup == "" && a.Resource == "namespaces" { // For a policy, a Namespace is inside itself.
		a.Namespace = a.Name
	}
	return a
}

func encode(body runtime.Object, rule audit.RequestAuditConfig) []byte {
	if obj, ok := body.(kind.Object); ok && rule.OmitManagedFields {
		obj = kind.Copy(obj)
		obj.SetManagedFields(nil)
		body = obj
	}
	text, err := json.Marshal(body)
	if err != nil {
		return []byte("null") // The rest of the event is still worth having.
	}
	return text
}

func statusOf(verb string, err error) *metav1.Status {
	var worded apierrors.APIStatus
	switch {
	case errors.As(err, &worded):
		return new(worded.Status())
	case err != nil:
		return &apierrors.NewInternalError(err).ErrStatus
	case verb == "create":
		return &metav1.Status{Code: http.StatusCreated}
	}
	return &metav1.Status{Code: http.StatusOK}
}

// API returns api with its writes on the trail.
func (t Trail) API(api kind.API) kind.API {
	if t.Sink == nil {
		return api
	}
	return auditedAPI{api, t}
}

type auditedAPI struct {
	kind.API
	trail Trail
}

func (a auditedAPI) Create(ctx context.Context, ref kind.Ref, obj kind.Object) (created kind.Object, err error) {
	audited := ref
	if ref.Name == "" {
		audited.Name = obj.GetName()
	}
	if ref.Namespace == "" {
		audited.Namespace = obj.GetNamespace()
	}
	err = a.trail.Record(ctx, "create", audited, func(ctx context.Context) (_, _ runtime.Object, err error) {
		created, err = a.API.Create(ctx, ref, obj)
		return obj, created, err
	})
	return created, err
}

func (a auditedAPI) Update(ctx context.Context, ref kind.Ref, change func(kind.Object) error) (updated kind.Object, err error) {
	err = a.trail.Record(ctx, "update", ref, func(ctx context.Context) (sent, _ runtime.Object, err error) {
		updated, err = a.API.Update(ctx, ref, func(obj kind.Object) error {
			err := change(obj)
			sent = obj.DeepCopyObject() // The pipeline goes on to change it.
			return err
		})
		return sent, updated, err
	})
	return updated, err
}

func (a auditedAPI) Delete(ctx context.Context, ref kind.Ref, options *metav1.DeleteOptions) error {
	return a.trail.Record(ctx, "delete", ref, func(ctx context.Context) (sent, _ runtime.Object, err error) {
		if options != nil {
			sent = options.DeepCopy()
		}
		return sent, nil, a.API.Delete(ctx, ref, options)
	})
}
