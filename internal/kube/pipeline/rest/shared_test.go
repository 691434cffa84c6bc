package rest_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

// managed gives obj three managers, whose sets are most of it: a short one, a long one, and one that names a Pod's address.
func managed(obj kind.Object) kind.Object {
	long := strings.Repeat("x", 20_000)
	var entries []metav1.ManagedFieldsEntry
	for i, set := range []string{`{"f:a":{}}`, `{"f:` + long + `":{}}`, `{"f:` + long + `":{},"f:podIPs":{"k:{\"ip\":\"10.0.0.1\"}":{}}}`} {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: fmt.Sprint(i), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(set)})
	}
	obj.SetManagedFields(entries)
	return obj
}

// An item that shares parts of its bytes reads, in every way, as one that has them all.
func TestSharingChangesNoAnswer(t *testing.T) {
	filler := newFiller()
	custom := kind.Define(kind.Spec[*unstructured.Unstructured]{Traits: kind.Traits{Custom: &kind.Custom{}}})
	for _, k := range protobufKinds {
		obj := k.New()
		filler.Fill(obj)
		compareSharing(t, k, managed(obj), codec.Protobuf)
		tree := must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(obj))
		tree["decoy"] = map[string]any{"fieldsV1": strings.Repeat("y", 300)} // A cut then begins here, and runs into the metadata.
		compareSharing(t, custom, &unstructured.Unstructured{Object: tree}, codec.JSON)
	}
}

func TestPodsOfOneTemplateShareIt(t *testing.T) {
	pods := kind.Define(kind.Spec[*corev1.Pod]{GroupVersion: corev1.SchemeGroupVersion})
	// The names are a token's volume, none, and one that is cut short by the end of the containers.
	for _, volume := range []string{"kube-api-access-x7k2p", "data", "kube-api-access-"} {
		container := corev1.Container{Name: "app", Args: []string{strings.Repeat("a", 900)}, VolumeMounts: []corev1.VolumeMount{{Name: volume}}}
		pod := &corev1.Pod{Spec: corev1.PodSpec{
			Volumes:    []corev1.Volume{{Name: volume}},
			Containers: []corev1.Container{container, container, {TerminationMessagePolicy: corev1.TerminationMessagePolicy(volume)}},
			NodeName:   "n1",
		}}
		compareSharing(t, pods, pod, codec.Protobuf)
		compareSharing(t, pods, managed(pod), codec.Protobuf)
	}
}

func compareSharing(t *testing.T, k *kind.Kind, obj kind.Object, format codec.Format) {
	whole := codec.Encoded(must.Get(codec.Marshal(obj, format)), format, k)
	shared := whole.Shared()
	if reflect.DeepEqual(shared, whole) {
		t.Errorf("%s in %s shares nothing", k.GVK(), format)
	}
	partial := func(it codec.Item) codec.Item { return must.Get(it.Partial(metav1.SchemeGroupVersion)) }
	for name, read := range map[string]func(codec.Item) []byte{
		"size":      func(it codec.Item) []byte { return fmt.Append(nil, it.Size(), must.Get(it.Encodes(obj))) },
		"bytes":     func(it codec.Item) []byte { return must.Get(it.Bytes(format)) },
		"document":  func(it codec.Item) []byte { return must.Get(it.AppendDocument(nil, format)) },
		"listed":    func(it codec.Item) []byte { return must.Get(it.AppendListed([]byte(","))) },
		"decoded":   func(it codec.Item) []byte { return must.Get(codec.Marshal(must.Get(it.Decode()), format)) },
		"for table": func(it codec.Item) []byte { return must.Get(codec.Marshal(must.Get(it.DecodeForTable(k)), format)) },
		"lifecycle": func(it codec.Item) []byte { return must.Get(codec.MarshalJSON(must.Get(it.Lifecycle()))) },
		"partial":   func(it codec.Item) []byte { return must.Get(partial(it).AppendDocument(nil, codec.Protobuf)) },
	} {
		if got, want := read(shared), read(whole); !bytes.Equal(got, want) {
			t.Errorf("%s in %s, %s:\n got %.500q\nwant %.500q", k.GVK(), format, name, got, want)
		}
	}
}
