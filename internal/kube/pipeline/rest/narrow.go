package rest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// narrow sets aside members that a merge or strategic patch leaves alone, so that they needn't be encoded and decoded again.
// PutBack moves them into the patched object.
func narrow(old kind.Object, changes map[string]any) (touched kind.Object, putBack func(kind.Object)) {
	touched = kind.Copy(old)
	if reachesUnnamed(changes) {
		return touched, func(kind.Object) {}
	}
	if custom, ok := touched.(*unstructured.Unstructured); ok {
		return touched, narrowCustom(custom, changes)
	}
	whole := reflect.ValueOf(touched).Elem()
	narrowed := reflect.New(whole.Type())
	aside := copyTouched(narrowed.Elem(), whole, changes, nil, nil) // Now, since the merge changes the patch.
	return narrowed.Interface().(kind.Object), func(patched kind.Object) {
		for _, index := range aside {
			reflect.ValueOf(patched).Elem().FieldByIndex(index).Set(whole.FieldByIndex(index))
		}
	}
}

// copyTouched copies those members of a struct that a patch may touch, and appends the indexes of the others to aside.
func copyTouched(to, from reflect.Value, changes map[string]any, at []int, aside [][]int) [][]int {
	for i, m := range membersOf(from.Type()) {
		always := m.name == "" || directs(changes, m.name)
		switch below, isMap := changes[m.name].(map[string]any); {
		case !always && !names(changes, m.name):
			aside = append(aside, append(slices.Clip(at), i))
		case !always && isMap && m.merged && !reachesUnnamed(below):
			aside = copyTouched(to.Field(i), from.Field(i), below, append(slices.Clip(at), i), aside)
		default:
			to.Field(i).Set(from.Field(i))
		}
	}
	return aside
}

// A structMember is a field of a built-in type.
type structMember struct {
	name string // Empty for an embedded struct, whose members are the parent's.
	// merged is true of a struct that a patch changes member by member.
	merged bool
}

var structMembers sync.Map // reflect.Type → []structMember

func membersOf(t reflect.Type) (members []structMember) {
	if known, found := structMembers.Load(t); found {
		return known.([]structMember)
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		ownJSON := reflect.PointerTo(field.Type).Implements(reflect.TypeFor[json.Marshaler]())
		merged := name != "" && field.Type.Kind() == reflect.Struct && !ownJSON && field.Tag.Get("patchStrategy") == ""
		members = append(members, structMember{name, merged})
	}
	structMembers.Store(t, members)
	return members
}

// narrowCustom sets aside the top-level members that the patch doesn't name, and managedFields.
func narrowCustom(obj *unstructured.Unstructured, changes map[string]any) (putBack func(kind.Object)) {
	aside := maps.Clone(obj.Object)
	maps.DeleteFunc(aside, func(name string, _ any) bool {
		return names(changes, name) || name == "apiVersion" || name == "kind" || name == "metadata"
	})
	maps.DeleteFunc(obj.Object, func(name string, _ any) bool { return names(aside, name) })
	metadata, _ := obj.Object["metadata"].(map[string]any)
	metadataChanges, isMap := changes["metadata"].(map[string]any)
	entries := metadata["managedFields"]
	keepsEntries := entries != nil && (!names(changes, "metadata") || isMap && !names(metadataChanges, "managedFields"))
	if keepsEntries {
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

// The directives of a strategic patch that are about one list, whose name follows.
const orderDirective, deleteDirective = "$setElementOrder/", "$deleteFromPrimitiveList/"

func directs(changes map[string]any, list string) bool {
	return names(changes, orderDirective+list) || names(changes, deleteDirective+list)
}

// reachesUnnamed reports whether a patch, as with $patch or $retainKeys, may change members that it doesn't name.
func reachesUnnamed(changes map[string]any) bool {
	for name := range changes {
		if name == "" || name[0] == '$' && !strings.HasPrefix(name, orderDirective) && !strings.HasPrefix(name, deleteDirective) {
			return true
		}
	}
	return false
}
