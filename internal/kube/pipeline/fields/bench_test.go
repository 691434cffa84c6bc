package fields

import (
	"fmt"
	"os"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/must"
)

func both(b *testing.B, res *kind.Resource, subresource, ignore string, write func(m *Manager, i int)) {
	ours, library := managers(res, subresource, ignore)
	for _, m := range []*Manager{ours, library} {
		b.Run(map[*Manager]string{ours: "ours", library: "library"}[m], func(b *testing.B) {
			b.ReportAllocs()
			write(m, -1)
			for i := 0; b.Loop(); i++ {
				write(m, i)
			}
		})
	}
}

func samplePod(b *testing.B) (*kind.Resource, *corev1.Pod) {
	res, pod := builtin[*corev1.Pod](corev1.SchemeGroupVersion), parseYAML[*corev1.Pod](b, must.Get(os.ReadFile("testdata/pod.yaml")))
	pod.SetGroupVersionKind(res.Stored().GVK())
	return res, pod
}

func BenchmarkCreate(b *testing.B) {
	res, pod := samplePod(b)
	both(b, res, "", "status", func(m *Manager, _ int) { m.Update(nil, withoutEntries(pod), "creator") })
}

func BenchmarkCreateCustom(b *testing.B) {
	widget := &unstructured.Unstructured{Object: parseYAML[map[string]any](b, []byte(`{apiVersion: example.com/v1, kind: Widget,
		metadata: {name: a, labels: {app: shop}}, spec: {size: 3, free: {a: 1, b: {c: 2}}, set: [a, b], ports: [{port: 80}, {port: 443}]}}`))}
	both(b, widgets(b), "", "status", func(m *Manager, _ int) { m.Update(nil, withoutEntries(widget), "creator") })
}

// BenchmarkStatus gives each Pod its own IP, which is a key, so that no two results are alike.
func BenchmarkStatus(b *testing.B) {
	res, live := samplePod(b)
	creator, _ := managers(res, "", "status")
	creator.Update(nil, live, "creator")
	pod := live.DeepCopy()
	pod.Status = parseYAML[corev1.PodStatus](b, []byte(`{phase: Running, podIPs: [{}], containerStatuses: [{name: web}, {name: proxy}],
		conditions: [{type: Initialized, status: "True"}, {type: ContainersReady, status: "True"}, {type: Ready, status: "True"}]}`))
	both(b, res, "status", "spec", func(m *Manager, i int) {
		pod.Status.PodIPs[0].IP = fmt.Sprint(i)
		m.Update(live, pod, "kubelet")
	})
}

func BenchmarkRenewLease(b *testing.B) {
	res := builtin[*coordinationv1.Lease](coordinationv1.SchemeGroupVersion)
	live := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}}
	live.SetGroupVersionKind(res.Stored().GVK())
	creator, _ := managers(res, "")
	creator.Update(nil, live, "kubelet")
	both(b, res, "", "status", func(m *Manager, _ int) {
		lease := *live
		lease.Spec.RenewTime = new(metav1.NowMicro())
		m.Update(live, &lease, "kubelet")
	})
}

func BenchmarkApply(b *testing.B) {
	res := builtin[*appsv1.Deployment](appsv1.SchemeGroupVersion)
	template := parseYAML[map[string]any](b, must.Get(os.ReadFile("testdata/pod.yaml")))
	patch := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": template}}}
	patch.SetGroupVersionKind(res.Stored().GVK())
	container := template["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)
	var live kind.Object
	both(b, res, "", "status", func(m *Manager, i int) {
		container["image"] = fmt.Sprint(i)
		live = must.Get(m.Apply(live, patch, "deployer", false))
	})
}
