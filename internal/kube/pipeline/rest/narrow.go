package rest

import (
	"reflect"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// narrow sets aside what a strategic patch leaves alone, so that it needn't be turned into maps and back:
// the spec, which most patches don't name, and managedFields. PutBack copies it into the patched object.
func narrow(old kind.Object, changes map[string]any) (touched kind.Object, putBack func(kind.Object)) {
	touched = kind.Copy(old)
	if hasDirective(changes) {
		return touched, func(kind.Object) {}
	}
	var restores []func(kind.Object)
	if _, named := changes["spec"]; !named && specOf(touched).IsValid() {
		spec := reflect.ValueOf(specOf(touched).Interface())
		specOf(touched).SetZero()
		restores = append(restores, func(obj kind.Object) { specOf(obj).Set(spec) })
	}
	if _, named := changes["metadata"]; !named {
		entries := touched.GetManagedFields()
		touched.SetManagedFields(nil)
		restores = append(restores, func(obj kind.Object) { obj.SetManagedFields(entries) })
	}
	return touched, func(obj kind.Object) {
		for _, restore := range restores {
			restore(obj)
		}
	}
}

func specOf(obj kind.Object) reflect.Value { return reflect.ValueOf(obj).Elem().FieldByName("Spec") }

// hasDirective reports whether the patch, as with $patch or $retainKeys, can reach fields that it doesn't name.
func hasDirective(changes map[string]any) bool {
	for name := range changes {
		if name == "" || name[0] == '$' {
			return true
		}
	}
	return false
}
