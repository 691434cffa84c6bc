package rest

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

func samplePod() *corev1.Pod {
	pod := &corev1.Pod{}
	must.Get(codec.Decode([]byte(`{"apiVersion":"v1","kind":"Pod",
		"metadata":{"name":"a","labels":{"a":"b"},"finalizers":["a","b"],"managedFields":[{"manager":"m","fieldsV1":{"f:spec":{}}}]},
		"spec":{"containers":[{"name":"a","ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"1"}}},{"name":"b"}],"volumes":[{"name":"v","emptyDir":{}}]},
		"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`), codec.JSON, pod))
	return pod
}

func TestNarrowSetsAsideWhatAPatchLeavesAlone(t *testing.T) {
	touched, _ := narrow(samplePod(), map[string]any{"status": nil})
	if pod := touched.(*corev1.Pod); pod.Spec.Containers != nil || pod.ManagedFields != nil {
		t.Errorf("got %+v", pod)
	}
}

// No patch panics, changes the old object or gives one that can't be served. A strategic one gives what it would on the whole object.
func FuzzPatches(f *testing.F) {
	for _, patch := range []string{
		`{}`, `{"status":{"conditions":[{"type":"Ready","$patch":"delete"}]}}`, `{"metadata":{"labels":null,"$deleteFromPrimitiveList/finalizers":["a"]}}`,
		`{"$patch":"replace","apiVersion":"v1","status":{}}`, `{"$retainKeys":["status"],"status":{"phase":"Failed"}}`, `{"spec":null}`, `{"Spec":{"nodeName":"n"}}`,
		`{"spec":{"$setElementOrder/containers":[{"name":"b"},{"name":"a"}],"containers":[{"name":"a","resources":{"limits":{"cpu":"1e9"}}}]}}`,
		`{"spec":{"volumes":[{"name":"v","$retainKeys":["name","hostPath"],"hostPath":{"path":"/"}}]},"metadata":{"managedFields":[{}]}}`,
		`{"spec":{"containers":[{"name":{}}]}}`, `{"metadata":{"finalizers":[null,{}]}}`,
		`[{"op":"move","from":"/spec/containers/0","path":"/spec/containers/-"},{"op":"test","path":"/metadata/finalizers","value":["a",null]}]`,
	} {
		f.Add([]byte(patch))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		if input.CheckDepth(patch) != nil {
			return
		}
		old := samplePod()
		for patchType, patcher := range patchers {
			patched := &corev1.Pod{}
			if _, err := patcher(old, patch, patched); err != nil {
				continue
			}
			got := must.Get(codec.Marshal(patched, codec.JSON))
			if patchType != "application/strategic-merge-patch+json" {
				continue
			}
			changes, _, _ := parsePatch(patch)
			merged := must.Get(strategicpatch.StrategicMergeMapPatch(must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(old)), changes, old))
			whole := &corev1.Pod{}
			must.Do(runtime.DefaultUnstructuredConverter.FromUnstructured(merged, whole))
			whole.TypeMeta = old.TypeMeta
			if want := must.Get(codec.Marshal(whole, codec.JSON)); string(got) != string(want) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		}
		if !reflect.DeepEqual(old, samplePod()) {
			t.Errorf("the old object became %+v", old)
		}
	})
}
