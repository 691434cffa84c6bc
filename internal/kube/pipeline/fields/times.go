package fields

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// KeepTimesIfUnchanged undoes new times in managedFields when they are all that differs. That happens when
// defaults or the kind's rules put back what a client changed, and would make every such write a change.
func KeepTimesIfUnchanged(obj, old kind.Object) error {
	custom, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return keepTimes(obj, old, obj.GetManagedFields(), old.GetManagedFields(), obj.SetManagedFields, sameEntryButForTime)
	}
	now, _ := entriesTree(custom).([]any)
	before, _ := entriesTree(old.(*unstructured.Unstructured)).([]any)
	set := func(entries []any) {
		custom.Object["metadata"].(map[string]any)["managedFields"] = runtime.DeepCopyJSONValue(entries)
	}
	return keepTimes(obj, old, now, before, set, sameTreeButForTime)
}

func keepTimes[Entry any](obj, old kind.Object, now, before []Entry, set func([]Entry), alike func(a, b Entry) bool) error {
	if len(now) != len(before) || len(now) == 0 {
		return nil
	}
	for _, entry := range now {
		if !slices.ContainsFunc(before, func(other Entry) bool { return alike(entry, other) }) {
			return nil
		}
	}
	if reflect.DeepEqual(now, before) {
		return nil
	}
	set(before)
	same, err := codec.Equal(obj, old)
	if !same {
		set(now)
	}
	return err
}

func sameEntryButForTime(a, b metav1.ManagedFieldsEntry) bool {
	a.Time, b.Time = nil, nil
	return reflect.DeepEqual(a, b)
}

func sameTreeButForTime(a, b any) bool {
	withoutTime := func(tree any) map[string]any {
		entry, _ := tree.(map[string]any)
		entry = maps.Clone(entry)
		delete(entry, "time")
		return entry
	}
	return reflect.DeepEqual(withoutTime(a), withoutTime(b))
}
