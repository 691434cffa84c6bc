package fields

import (
	"reflect"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A custom object holds its managedFields as a JSON tree. Its own accessors convert all of it at each call, which this file avoids.

func entriesTree(custom *unstructured.Unstructured) any {
	tree, _, _ := unstructured.NestedFieldNoCopy(custom.Object, "metadata", "managedFields")
	return tree
}

// Remember notes obj's managedFields. Changed returns them as they were, if they may have become invalid since.
func Remember(obj kind.Object) (changed func() (before []metav1.ManagedFieldsEntry, yes bool)) {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		tree := entriesTree(custom)
		return func() ([]metav1.ManagedFieldsEntry, bool) {
			if reflect.DeepEqual(tree, entriesTree(custom)) {
				return nil, false
			}
			return (&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": tree}}}).GetManagedFields(), true
		}
	}
	before := slices.Clone(obj.GetManagedFields())
	return func() ([]metav1.ManagedFieldsEntry, bool) {
		return before, !slices.EqualFunc(before, obj.GetManagedFields(), sameEntryButForTime)
	}
}

// ForValidation returns obj's metadata, in which managedFields may lack what no rule looks at: times and sets of fields.
func ForValidation(obj kind.Object) metav1.Object {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		return entryHeads{custom}
	}
	return obj
}

type entryHeads struct{ *unstructured.Unstructured }

func (h entryHeads) GetManagedFields() (heads []metav1.ManagedFieldsEntry) {
	items, _ := entriesTree(h.Unstructured).([]any)
	for _, item := range items {
		entry, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := entry[name].(string)
			return value
		}
		heads = append(heads, metav1.ManagedFieldsEntry{
			Manager: text("manager"), Operation: metav1.ManagedFieldsOperationType(text("operation")),
			APIVersion: text("apiVersion"), FieldsType: text("fieldsType"), Subresource: text("subresource"),
		})
	}
	return heads
}

// entriesOf is GetManagedFields.
func entriesOf(obj kind.Object) (entries []metav1.ManagedFieldsEntry) {
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		if encoded, err := jsonv2.Marshal(entriesTree(custom), jsonv2.Deterministic(true)); err == nil && jsonv2.Unmarshal(encoded, &entries) == nil {
			return entries
		}
	}
	return obj.GetManagedFields()
}

// setEntries is SetManagedFields.
func setEntries(obj kind.Object, entries []metav1.ManagedFieldsEntry) {
	if custom, ok := obj.(*unstructured.Unstructured); ok && entries != nil {
		var tree any
		encoded, err := jsonv2.Marshal(entries)
		if metadata, ok := custom.Object["metadata"].(map[string]any); ok && err == nil && jsonv2.Unmarshal(encoded, &tree) == nil {
			metadata["managedFields"] = tree
			return
		}
	}
	obj.SetManagedFields(entries)
}
