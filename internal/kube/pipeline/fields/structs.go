package fields

import (
	"reflect"
	"strings"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A knownField is a field of a built-in struct, with all that a diff would otherwise look up at each visit.
type knownField struct {
	*value.FieldCacheEntry
	atom schema.Atom
	// index is nil unless it leads straight to the field.
	index []int
}

type structKey struct {
	goType reflect.Type
	schema *schema.Map
}

// knownFields is bounded by the built-in types: custom objects hold no structs.
var knownFields sync.Map // structKey → []knownField

func (d *diff) fieldsOf(goType reflect.Type, t *schema.Map) []knownField {
	key := structKey{goType, t}
	if known, found := knownFields.Load(key); found {
		return known.([]knownField)
	}
	var fields []knownField
	indexes := map[string][]int{}
	indexFields(goType, nil, indexes)
	for _, field := range value.TypeReflectEntryOf(goType).OrderedFields() {
		fields = append(fields, knownField{field, d.typeOfMember(t, field.JsonName), indexes[field.JsonName]})
	}
	knownFields.Store(key, fields)
	return fields
}

func indexFields(goType reflect.Type, parent []int, indexes map[string][]int) {
	for field := range goType.Fields() {
		index := append(parent[:len(parent):len(parent)], field.Index...)
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			indexes[name] = index
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			indexFields(field.Type, index, indexes)
		}
	}
}

// of gives what structField would, without looking the field up.
func (f *knownField) of(v reflect.Value) reflect.Value {
	if !v.IsValid() || f.index == nil {
		return structField(v, f.FieldCacheEntry)
	}
	for _, i := range f.index {
		v = v.Field(i)
	}
	if f.CanOmit(v) {
		return reflect.Value{}
	}
	return v
}
