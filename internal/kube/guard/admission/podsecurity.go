package admission

import (
	"context"
	"errors"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/warning"
	podsecurity "k8s.io/pod-security-admission/admission"
	"k8s.io/pod-security-admission/admission/api/load"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/metrics"
	"k8s.io/pod-security-admission/policy"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// podSecurity enforces the Pod Security Standards that a namespace's labels ask for.
func podSecurity(s *server) plugin {
	build := sync.OnceValues(func() (*podsecurity.Admission, error) { return newPodSecurity(s) })
	return plugin{validate: []step{func(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		resource, operation := a.GetResource().GroupResource(), a.GetOperation()
		if operation != admission.Create && operation != admission.Update ||
			resource != corev1.Resource("namespaces") && !(podsecurity.DefaultPodSpecExtractor{}).HasPodSpec(resource) {
			return nil
		}
		judge, err := build()
		if err != nil {
			return apierrors.NewInternalError(err)
		}
		response := judge.Validate(ctx, &api.AttributesRecord{
			Name: a.GetName(), Namespace: a.GetNamespace(), Kind: a.GetKind(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
			Operation: admissionv1.Operation(operation), Object: a.GetObject(), OldObject: a.GetOldObject(), Username: a.GetUserInfo().GetName(),
		})
		for _, text := range response.Warnings {
			warning.AddWarning(ctx, "", text)
		}
		for key, value := range response.AuditAnnotations {
			audit.AddAuditAnnotation(ctx, "pod-security.kubernetes.io/"+key, value)
		}
		switch {
		case response.Allowed:
			return nil
		case response.Result == nil:
			return admission.NewForbidden(a, errors.New("denied by PodSecurity"))
		}
		return &apierrors.StatusError{ErrStatus: *response.Result}
	}}}
}

func newPodSecurity(s *server) (*podsecurity.Admission, error) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), new(api.MajorMinorVersion(1, int(level.Served()))))
	if err != nil {
		return nil, err
	}
	configuration := s.podSecurity
	if configuration == nil {
		if configuration, err = load.LoadFromData(nil); err != nil { // The defaults.
			return nil, err
		}
	}
	judge := &podsecurity.Admission{
		Configuration:   configuration,
		Evaluator:       evaluator,
		Metrics:         unrecorded{},
		NamespaceGetter: s,
		PodLister:       s,
	}
	return judge, judge.CompleteConfiguration()
}

func (s *server) GetNamespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return s.namespaces.Get(ctx, "", name)
}

func (s *server) ListPods(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	return kind.List[*corev1.Pod](ctx, s.API, kind.Ref{Resource: coreResource("pods"), Namespace: namespace}, kind.Selector{})
}

type unrecorded struct{}

func (unrecorded) RecordEvaluation(metrics.Decision, api.LevelVersion, metrics.Mode, api.Attributes) {
}
func (unrecorded) RecordExemption(api.Attributes)   {}
func (unrecorded) RecordError(bool, api.Attributes) {}
