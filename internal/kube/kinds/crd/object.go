package crd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// keepStatus ignores the status in a write to an object that has the status subresource.
func keepStatus(_ *kind.Request, obj, old *object) {
	delete(obj.Object, "status")
	if old != nil {
		copyField(obj.Object, old.Object, "status")
	}
}

// keepAllButStatus ignores all of a write to the status subresource but the status, and who now manages it.
func keepAllButStatus(_ *kind.Request, obj, old *object) {
	written := obj.Object
	obj.Object = make(map[string]any, len(old.Object))
	for name := range old.Object {
		if name != "status" && name != "metadata" {
			copyField(obj.Object, old.Object, name)
		}
	}
	if status, ok := written["status"]; ok {
		obj.Object["status"] = status
	}
	metadata := map[string]any{}
	oldMetadata, _ := old.Object["metadata"].(map[string]any)
	for name := range oldMetadata {
		if name != "managedFields" {
			copyField(metadata, oldMetadata, name)
		}
	}
	writtenMetadata, _ := written["metadata"].(map[string]any)
	if managers, ok := writtenMetadata["managedFields"]; ok {
		metadata["managedFields"] = managers
	}
	obj.Object["metadata"] = metadata
}

func copyField(to, from map[string]any, name string) {
	if value, ok := from[name]; ok {
		to[name] = runtime.DeepCopyJSONValue(value)
	}
}

// differsOutside reports whether two objects differ in any top-level field but the given ones.
func differsOutside(ignored ...string) func(obj, old *object) bool {
	return func(obj, old *object) bool {
		content, oldContent := maps.Clone(obj.Object), maps.Clone(old.Object)
		for _, name := range ignored {
			delete(content, name)
			delete(oldContent, name)
		}
		return !sameJSON(content, oldContent)
	}
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	}
	return a == b
}

// warnOfFinalizers warns of new finalizers with no domain, which built-in kinds refuse.
func warnOfFinalizers(obj, old *object) (warnings []string) {
	finalizers := obj.GetFinalizers()
	if len(finalizers) == 0 {
		return nil
	}
	added := sets.New(finalizers...).Delete(metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, string(corev1.FinalizerKubernetes))
	if old != nil {
		added.Delete(old.GetFinalizers()...)
	}
	for _, name := range sets.List(added) {
		if strings.Contains(name, "/") {
			continue
		}
		preferred := "a domain-qualified finalizer name"
		if strings.Contains(name, ".") {
			preferred += " including a path (/)"
		}
		warnings = append(warnings, fmt.Sprintf("metadata.finalizers: %q: prefer %s to avoid accidental conflicts with other finalizer writers", name, preferred))
	}
	return warnings
}
