package fields

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

func patchFor(t *testing.T, m *Manager, text string) *unstructured.Unstructured {
	patch := &unstructured.Unstructured{Object: parseYAML[map[string]any](t, []byte(text))}
	patch.SetGroupVersionKind(m.objects.kind.GVK())
	return patch
}

func wantOwners(t *testing.T, obj kind.Object, want ...string) {
	t.Helper()
	var got []string
	for _, e := range obj.GetManagedFields() {
		got = append(got, fmt.Sprint(e.Manager, " ", e.Operation, " ", e.APIVersion, " ", e.FieldsV1.GetRawString()))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("managedFields are\n%s\nwant\n%s", got, want)
	}
}

func TestBadPatchIsRefusedByName(t *testing.T) {
	m, _ := managers(builtin[*appsv1.Deployment](appsv1.SchemeGroupVersion), "")
	for patch, field := range map[string]string{
		`spec: {replicas: three}`:                                        "replicas",
		`spec: {replicas: 1.5}`:                                          "replicas",
		`spec: {replicas: 3000000000}`:                                   "replicas",
		`spec: {replica: 3}`:                                             "replica",
		`spec: {template: {spec: {schedulingGroup: {}}}}`:                "schedulingGroup",
		`spec: {template: {spec: {overhead: {cpu: much}}}}`:              "cpu",
		`spec: {template: {spec: {containers: [{name: a}, {name: a}]}}}`: "containers",
		`spec: {paused: ` + strings.Repeat("y", 1<<20) + `}`:             "paused",
	} {
		_, err := m.Apply(nil, patchFor(t, m, patch), "a", false)
		if !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), field) || len(err.Error()) > 2*maxMessage {
			t.Errorf("%.80s: got %.300v, want a short 400 that names %s", patch, err, field)
		}
	}
}

func TestApplyTakesWrappedBase64(t *testing.T) {
	m, _ := managers(builtin[*corev1.Secret](corev1.SchemeGroupVersion), "")
	got := must.Get(m.Apply(nil, patchFor(t, m, `data: {a: "YWJj\nZGVm\n"}`), "a", false))
	if data := string(got.(*corev1.Secret).Data["a"]); data != "abcdef" {
		t.Errorf("got %q", data)
	}
}

func TestKubectlMovesFromClientSideToServerSideApply(t *testing.T) {
	m, _ := managers(builtin[*corev1.ConfigMap](corev1.SchemeGroupVersion), "")
	live := m.Update(nil, &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: `{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"1"}}`}},
		Data:       map[string]string{"a": "1"},
	}, "kubectl-client-side-apply")
	if _, err := m.Apply(live, patchFor(t, m, `data: {a: "2"}`), "other", false); !apierrors.IsConflict(err) {
		t.Errorf("another manager got %v, want a conflict", err)
	}
	got := must.Get(m.Apply(live, patchFor(t, m, `data: {a: "2"}`), "kubectl", false))
	if last := got.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; !strings.Contains(last, `"a":"2"`) {
		t.Errorf("the annotation is %s", last)
	}
}

func TestOwnersInAnotherVersion(t *testing.T) {
	v1 := kind.Define(kind.Spec[*autoscalingv1.HorizontalPodAutoscaler]{GroupVersion: autoscalingv1.SchemeGroupVersion})
	v2 := kind.Define(kind.Spec[*autoscalingv2.HorizontalPodAutoscaler]{GroupVersion: autoscalingv2.SchemeGroupVersion})
	res := &kind.Resource{Versions: []*kind.Kind{v2, v1}, Convert: func(_ context.Context, obj kind.Object, _ *kind.Kind) (kind.Object, error) {
		if from, ok := obj.(*autoscalingv1.HorizontalPodAutoscaler); ok {
			return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: from.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{MaxReplicas: from.Spec.MaxReplicas}}, nil
		}
		from := obj.(*autoscalingv2.HorizontalPodAutoscaler)
		return &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: from.ObjectMeta, Spec: autoscalingv1.HorizontalPodAutoscalerSpec{MaxReplicas: from.Spec.MaxReplicas}}, nil
	}}
	older, newer := must.Get(NewManager(res, v1, "", nil)), must.Get(NewManager(res, v2, "", nil))
	live := must.Get(res.In(t.Context(), must.Get(older.Apply(nil, patchFor(t, older, `spec: {maxReplicas: 2}`), "a", false)), v2))
	gone := live.GetManagedFields()[0]
	gone.Manager, gone.APIVersion = "gone", "autoscaling/v2beta1"
	live.SetManagedFields(append(live.GetManagedFields(), gone))

	if _, err := newer.Apply(live, patchFor(t, newer, `spec: {maxReplicas: 3}`), "b", false); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
	wantOwners(t, must.Get(newer.Apply(live, patchFor(t, newer, `spec: {maxReplicas: 2}`), "b", false)),
		`b Apply autoscaling/v2 {"f:spec":{"f:maxReplicas":{}}}`, `a Apply autoscaling/v1 {"f:spec":{"f:maxReplicas":{}}}`)
}
