package rest

import (
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// narrow sets aside what a merge or strategic patch leaves alone, so that it needn't be encoded and decoded again:
// the top-level members that the patch doesn't name, and managedFields. PutBack moves them into the patched object.
func narrow(old kind.Object, changes map[string]any) (touched kind.Object, putBack func(kind.Object)) {
	touched = kind.Copy(old)
	if hasDirective(changes) {
		return touched, func(kind.Object) {}
	}
	metadata, isMap := changes["metadata"].(map[string]any)
	keepsEntries := !names(changes, "metadata") || isMap && !names(metadata, "managedFields") && !hasDirective(metadata)
	if custom, ok := touched.(*unstructured.Unstructured); ok {
		return touched, narrowCustom(custom, changes, keepsEntries)
	}
	return touched, narrowBuiltin(touched, changes, keepsEntries)
}

func narrowBuiltin(obj kind.Object, changes map[string]any, keepsEntries bool) (putBack func(kind.Object)) {
	value := reflect.ValueOf(obj).Elem()
	whole := reflect.New(value.Type()).Elem()
	whole.Set(value)
	var aside []int
	for field := range value.Type().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && !names(changes, name) {
			aside = append(aside, field.Index[0])
			value.Field(field.Index[0]).SetZero()
		}
	}
	entries := obj.GetManagedFields()
	if keepsEntries {
		obj.SetManagedFields(nil)
	}
	return func(patched kind.Object) {
		for _, i := range aside {
			reflect.ValueOf(patched).Elem().Field(i).Set(whole.Field(i))
		}
		if keepsEntries {
			patched.SetManagedFields(entries)
		}
	}
}

func narrowCustom(obj *unstructured.Unstructured, changes map[string]any, keepsEntries bool) (putBack func(kind.Object)) {
	aside := maps.Clone(obj.Object)
	maps.DeleteFunc(aside, func(name string, _ any) bool {
		return names(changes, name) || name == "apiVersion" || name == "kind" || name == "metadata"
	})
	maps.DeleteFunc(obj.Object, func(name string, _ any) bool { return names(aside, name) })
	metadata, _ := obj.Object["metadata"].(map[string]any)
	entries := metadata["managedFields"]
	if keepsEntries = keepsEntries && entries != nil; keepsEntries {
		delete(metadata, "managedFields")
	}
	return func(patched kind.Object) {
		top := patched.(*unstructured.Unstructured).Object
		maps.Copy(top, aside)
		if metadata, ok := top["metadata"].(map[string]any); ok && keepsEntries {
			metadata["managedFields"] = entries
		}
	}
}

func names(object map[string]any, member string) bool {
	_, named := object[member]
	return named
}

// hasDirective reports whether the patch, as with $patch or $retainKeys, can reach fields that it doesn't name.
func hasDirective(changes map[string]any) bool {
	for name := range changes {
		if name == "" || name[0] == '$' {
			return true
		}
	}
	return false
}
