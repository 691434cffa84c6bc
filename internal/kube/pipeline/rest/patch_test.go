package rest

import (
	"reflect"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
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

func sampleCustom() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(samplePod()))}
}

func TestNarrowSetsAsideWhatAPatchLeavesAlone(t *testing.T) {
	for _, old := range []kind.Object{samplePod(), sampleCustom()} {
		touched, _ := narrow(old, map[string]any{"status": nil, "metadata": map[string]any{"labels": nil}})
		if text := string(must.Get(codec.Marshal(touched, codec.JSON))); strings.Contains(text, "containerPort") || strings.Contains(text, "managedFields") {
			t.Errorf("got %s", text)
		}
	}
}

// mergedWhole is what a merge or strategic patch gives if nothing is set aside.
func mergedWhole(patchType types.PatchType, old kind.Object, patch []byte, into kind.Object) kind.Object {
	if patchType == types.MergePatchType {
		must.Get(patchText("", old, into, nil, func(text []byte) ([]byte, error) { return jsonpatch.MergePatch(text, patch) }))
		return into
	}
	changes, _, _ := parsePatch(patch)
	merged := must.Get(strategicpatch.StrategicMergeMapPatch(must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(old)), changes, old))
	must.Do(runtime.DefaultUnstructuredConverter.FromUnstructured(merged, into))
	into.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	return into
}

// No patch panics, changes the old object or gives one that can't be served. One that is narrowed gives what it would on the whole object.
func FuzzPatches(f *testing.F) {
	for _, patch := range []string{
		`{}`, `{"status":{"conditions":[{"type":"Ready","$patch":"delete"}]}}`, `{"metadata":{"labels":null,"$deleteFromPrimitiveList/finalizers":["a"]}}`,
		`{"$patch":"replace","apiVersion":"v1","status":{}}`, `{"$retainKeys":["status"],"status":{"phase":"Failed"}}`, `{"spec":null}`, `{"Spec":{"nodeName":"n"}}`,
		`{"spec":{"$setElementOrder/containers":[{"name":"b"},{"name":"a"}],"containers":[{"name":"a","resources":{"limits":{"cpu":"1e9"}}}]}}`,
		`{"spec":{"volumes":[{"name":"v","$retainKeys":["name","hostPath"],"hostPath":{"path":"/"}}]},"metadata":{"managedFields":[{}]}}`,
		`null`, `{"metadata":null}`, `{"metadata":7}`, `{"metadata":{"managedFields":null}}`, `{"metadata":{"$patch":"replace","name":"a"}}`,
		`{"status":{"$setElementOrder/conditions":[{"type":"A"},{"type":"Ready"}],"conditions":[{"type":"A"}]}}`, `{"$setElementOrder/spec":[],"spec":{}}`,
		`{"spec":{"$setElementOrder/containers":[{"name":"b"},{"name":"a"}]}}`, `{"spec":{"$retainKeys":["containers"]},"status":{"$patch":"delete"}}`,
		`{"spec":{"containers":[{"name":{}}]}}`, `{"metadata":{"finalizers":[null,{}]}}`,
		`[{"op":"move","from":"/spec/containers/0","path":"/spec/containers/-"},{"op":"test","path":"/metadata/finalizers","value":["a",null]}]`,
	} {
		f.Add([]byte(patch))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		if input.CheckDepth(patch) != nil {
			return
		}
		for patchType, patcher := range patchers {
			checkPatch(t, patchType, patcher, samplePod, patch)
			if patchType != types.StrategicMergePatchType {
				checkPatch(t, patchType, patcher, sampleCustom, patch)
			}
		}
	})
}

func checkPatch[T any, Object interface {
	*T
	kind.Object
}](t *testing.T, patchType types.PatchType, patcher patcher, sample func() Object, patch []byte) {
	old, patched := sample(), Object(new(T))
	_, err := patcher(old, patch, patched)
	if !reflect.DeepEqual(old, sample()) {
		t.Errorf("the old object became %+v", old)
	}
	if err != nil {
		return
	}
	got := must.Get(codec.Marshal(patched, codec.JSON))
	if patchType == types.JSONPatchType {
		return
	}
	if want := must.Get(codec.Marshal(mergedWhole(patchType, old, patch, Object(new(T))), codec.JSON)); string(got) != string(want) {
		t.Errorf("%s gave %s\nwant %s", patchType, got, want)
	}
}
