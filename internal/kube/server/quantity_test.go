package server_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/model/quantity"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

const endless = "1e-999999999"

func TestEndlessQuantityIsRefusedHoweverItArrives(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(servertest.Start(t)).CoreV1()
	// The name is the same text, in a field that is no quantity.
	limits := &corev1.LimitRange{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "LimitRange"},
		ObjectMeta: metav1.ObjectMeta{Name: endless},
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{Type: corev1.LimitTypePod, Max: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("123456789123")}},
		}},
	}
	must.Get(client.LimitRanges("default").Create(t.Context(), limits, metav1.CreateOptions{}))

	document := func(cpu string) []byte {
		return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"LimitRange","metadata":{"name":%q},"spec":{"limits":[{"type":"Pod","max":{"cpu":%s}}]}}`, endless, cpu)
	}
	var message bytes.Buffer
	must.Pass(t, protobuf.NewSerializer(nil, nil).Encode(limits, &message))
	put := func(contentType string, body []byte) *rest.Request {
		return client.RESTClient().Put().SetHeader("Content-Type", contentType).Body(body)
	}
	patch := func(patchType types.PatchType, body []byte) *rest.Request {
		return client.RESTClient().Patch(patchType).Param("fieldManager", "test").Body(body)
	}
	send := func(request *rest.Request) error {
		return request.Namespace("default").Resource("limitranges").Name(endless).Do(t.Context()).Error()
	}
	quoted := `"` + endless + `"`
	for way, request := range map[string]*rest.Request{
		"a string":          put(runtime.ContentTypeJSON, document(quoted)),
		"a number":          put(runtime.ContentTypeJSON, document(endless)),
		"a long number":     put(runtime.ContentTypeJSON, document(strings.Repeat("7", 1<<20))),
		"with spaces":       put(runtime.ContentTypeJSON, document(`" 1E+999999999 "`)),
		"a repeated key":    put(runtime.ContentTypeJSON, document(quoted+`,"cpu":1`)),
		"YAML":              put(runtime.ContentTypeYAML, document("'"+endless+"'")),
		"protobuf":          put(runtime.ContentTypeProtobuf, bytes.Replace(message.Bytes(), []byte("123456789123"), []byte(endless), 1)),
		"a JSON patch":      patch(types.JSONPatchType, []byte(`[{"op":"copy","from":"/metadata/name","path":"/spec/limits/0/max/cpu"}]`)),
		"a merge patch":     patch(types.MergePatchType, document(quoted)),
		"a strategic patch": patch(types.StrategicMergePatchType, document(`"1\u0065-999999999"`)),
		"an apply":          patch(types.ApplyYAMLPatchType, document(quoted)).Param("force", "true"),
	} {
		if err := send(request); !apierrors.IsBadRequest(err) && !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), quantity.ErrTooLong.Error()) {
			t.Errorf("%s: got %.500v", way, err)
		}
	}
	must.Pass(t, send(put(runtime.ContentTypeJSON, document(`"1e1000"`))))
}

func TestEndlessQuantityInsideAText(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(servertest.Start(t))

	pages := corev1.ResourceList{corev1.ResourceHugePagesPrefix + endless: resource.MustParse("1")}
	_, err := client.CoreV1().PodTemplates("default").Create(t.Context(), &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "a", Image: "a", Resources: corev1.ResourceRequirements{Limits: pages}},
		}}},
	}, metav1.CreateOptions{})
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "multiple of hugepages-") {
		t.Errorf("the size of a page: got %v", err)
	}

	const annotation = "autoscaling.alpha.kubernetes.io/metrics"
	stored := must.Get(client.AutoscalingV1().HorizontalPodAutoscalers("default").Create(t.Context(), &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{
			annotation: `[{"type":"Pods","PODS":{"metricName":"a","targetAverageValue":"` + endless + `"}}]`,
		}},
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{MaxReplicas: 1, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "a"}},
	}, metav1.CreateOptions{}))
	if text, kept := stored.Annotations[annotation]; kept {
		t.Errorf("a malformed annotation counts as empty, but got %s", text)
	}
}
