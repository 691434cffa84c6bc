package level

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// NewerZeros returns what Prune can't see: the paths at which the JSON of obj gives a zero value to a field that the level lacks.
// In a patch, null removes a field and so doesn't count.
func NewerZeros(obj kind.Object, document map[string]any, isPatch bool) []string {
	t := reflect.TypeOf(obj)
	return prunerOf(t).zeros(t, document, isPatch)
}

func (p pruner) zeros(t reflect.Type, value any, isPatch bool) (paths []string) {
	members, _ := value.(map[string]any)
	switch t.Kind() {
	case reflect.Pointer:
		return p.zeros(t.Elem(), value, isPatch)
	case reflect.Slice:
		items, _ := value.([]any)
		for i, item := range items {
			paths = appendBelow(paths, fmt.Sprintf("[%d]", i), p.zeros(t.Elem(), item, isPatch))
		}
	case reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			paths = appendBelow(paths, key, p.zeros(t.Elem(), members[key], isPatch))
		}
	case reflect.Struct:
		for _, f := range p {
			fieldType := t.Field(f.index).Type
			member, given := members[f.name]
			switch {
			case f.name == "":
				paths = append(paths, f.below.zeros(fieldType, value, isPatch)...)
			case !given, member == nil && isPatch:
			case f.below != nil:
				paths = appendBelow(paths, f.name, f.below.zeros(fieldType, member, isPatch))
			case decodesToZero(member, fieldType):
				paths = append(paths, f.name)
			}
		}
	}
	return paths
}

func decodesToZero(value any, t reflect.Type) bool {
	if members, isObject := value.(map[string]any); isObject {
		return t.Kind() == reflect.Struct && len(members) == 0
	}
	return value == nil || t.Kind() != reflect.Pointer && reflect.ValueOf(value).IsZero()
}
