package input

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A shape is what the checks need to know of a Go type. A pointer or a list has the shape of its element.
type shape struct {
	isQuantity bool
	// isScalar is true of what protobuf writes without a length.
	isScalar bool
	// values is the shape of a map's values.
	values *shape
	// byNumber holds a struct's fields by their number in protobuf.
	byNumber []*shape

	// checkValue is set for a type with values that JSON lacks, and toChecks lists the fields that lead to such types.
	checkValue func(reflect.Value) error
	toChecks   []field
	// needsNoCheck is true if neither is reached from here.
	needsNoCheck bool
}

type field struct {
	index int
	name  string // Empty for an embedded struct.
	*shape
}

var shapes sync.Map // By type.

func shapeOf(t reflect.Type) *shape {
	known, found := shapes.Load(t)
	if !found {
		known, _ = shapes.LoadOrStore(t, explore(t, map[reflect.Type]*shape{}))
	}
	return known.(*shape)
}

func explore(t reflect.Type, seen map[reflect.Type]*shape) *shape {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 {
			return explore(t.Elem(), seen)
		}
	}
	if s := seen[t]; s != nil {
		return s
	}
	s := &shape{isQuantity: t == reflect.TypeFor[resource.Quantity](), checkValue: valueCheckFor(t)}
	seen[t] = s // Before its fields, since a CRD's schema is recursive.
	switch t.Kind() {
	case reflect.Map:
		s.values = explore(t.Elem(), seen)
	case reflect.Struct:
		s.exploreFields(t, seen)
	default:
		s.isScalar = t.Kind() != reflect.String && t.Kind() != reflect.Slice
	}
	s.needsNoCheck = s.checkValue == nil && s.toChecks == nil && (s.values == nil || s.values.needsNoCheck)
	return s
}

func (s *shape) exploreFields(t reflect.Type, seen map[reflect.Type]*shape) {
	for f := range t.Fields() {
		number, err := strconv.Atoi(strings.Split(f.Tag.Get("protobuf")+",", ",")[1])
		if err != nil {
			continue
		}
		below := explore(f.Type, seen)
		s.byNumber = append(s.byNumber, make([]*shape, max(0, number+1-len(s.byNumber)))...)
		s.byNumber[number] = below
		if !below.needsNoCheck {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			s.toChecks = append(s.toChecks, field{f.Index[0], name, below})
		}
	}
}

// field returns nil for a number that the struct doesn't have.
func (s *shape) field(number protowire.Number) *shape {
	if int(number) >= len(s.byNumber) {
		return nil
	}
	return s.byNumber[number]
}
