package fields

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A diff finds what the library's comparison would, but enters only the parts
// that differ. It takes Go structs and JSON trees alike; the zero reflect.Value
// stands for a field that is absent.
type diff struct {
	schema *schema.Schema
	// steps is the tree of differences, parents first.
	steps []step
	// text is room for shape.
	text []byte
	// unsure is set by what is left to the library: repeated keys, and values of the wrong or of a changing type.
	unsure bool
}

type step struct {
	depth  int
	effect effect
	// A step leads to a list's item if it has one, and else to the named field.
	name string
	item *fieldpath.PathElement
}

type effect byte

const (
	passed effect = iota // Only something below differs.
	written
	removed
)

var spareDiffs = sync.Pool{New: func() any { return new(diff) }}

// compare returns nil if it is unsure, and else a diff to release when done.
func compare(s *schema.Schema, root schema.TypeRef, before, after any) *diff {
	d := spareDiffs.Get().(*diff)
	d.schema = s
	d.visit(step{}, d.resolve(root), reflect.ValueOf(before), reflect.ValueOf(after))
	if d.unsure {
		return nil
	}
	return d
}

func (d *diff) release() {
	const maxKeptSteps, maxKeptText = 4 << 10, 64 << 10
	if cap(d.steps) > maxKeptSteps || cap(d.text) > maxKeptText {
		return
	}
	*d = diff{steps: d.steps[:0], text: d.text}
	spareDiffs.Put(d)
}

// sets returns the fields that were added or changed, and those that were removed.
func (d *diff) sets() (writes, removals *fieldpath.Set) {
	writes, removals = fieldpath.NewSet(), fieldpath.NewSet()
	var path fieldpath.Path
	for _, s := range d.steps {
		if s.depth == 0 {
			continue
		}
		element := s.item
		if element == nil {
			element = new(fieldpath.FieldNameElement(s.name))
		}
		path = append(path[:s.depth-1], *element)
		switch s.effect {
		case written:
			writes.Insert(path)
		case removed:
			removals.Insert(path)
		}
	}
	return writes, removals
}

// mayTouch is false only if a set, as the library writes it, has none of the fields that differ.
// A set that has a field has every name on the way to it somewhere in its text.
func (d *diff) mayTouch(set string) bool {
	const maxSearches = 32
	searches, absentBelow := 0, math.MaxInt
	for _, s := range d.steps {
		if s.depth > absentBelow {
			continue
		}
		if absentBelow = math.MaxInt; s.item == nil && !strings.ContainsFunc(s.name, mayBeEscaped) {
			if searches++; searches > maxSearches {
				return true
			} else if !strings.Contains(set, s.name) {
				absentBelow = s.depth
				continue
			}
		}
		if s.effect != passed {
			return true
		}
	}
	return false
}

func mayBeEscaped(r rune) bool { return r < '-' || r > 'z' || r == '<' || r == '>' || r == '\\' }

// shape is equal for two diffs only if their sets are.
func (d *diff) shape() string {
	out := d.text[:0]
	text := func(s string) { out = append(binary.AppendUvarint(out, uint64(len(s))), s...) }
	scalar := func(v value.Value) {
		if v.IsString() {
			out = append(out, 's')
			text(v.AsString())
		} else {
			out = append(out, 'v')
			text(value.ToString(v))
		}
	}
	for _, s := range d.steps {
		out = append(binary.AppendUvarint(out, uint64(s.depth)), byte(s.effect))
		text(s.name)
		switch {
		case s.item == nil:
		case s.item.Value != nil:
			scalar(*s.item.Value)
		default:
			for _, f := range *s.item.Key {
				scalar(f.Value)
				text(f.Name)
			}
		}
		out = append(out, '.')
	}
	d.text = out
	return string(out)
}

// maxSkipDepth bounds how often a part is scanned for being unchanged, which keeps deep nesting linear.
const maxSkipDepth = 8

func (d *diff) visit(at step, atom schema.Atom, before, after reflect.Value) {
	switch d.unsure = d.unsure || atom == (schema.Atom{}); {
	case d.unsure:
		return
	case !after.IsValid():
		at.effect = removed
	case !before.IsValid():
		at.effect = written
	case at.depth <= maxSkipDepth && identical(before, after):
		return
	}
	index := len(d.steps)
	d.steps = append(d.steps, at)
	if leaf := !d.enter(at.depth+1, atom, before, after); leaf && at.effect == passed && !value.Equals(valueOf(before), valueOf(after)) {
		d.steps[index].effect = written
	}
	if d.steps[index].effect == passed && len(d.steps) == index+1 {
		d.steps = d.steps[:index]
	}
}

// resolve gives an empty Atom for a type that the schema lacks.
func (d *diff) resolve(ref schema.TypeRef) schema.Atom {
	atom, _ := d.schema.Resolve(ref)
	return atom
}

func (d *diff) typeOfMember(t *schema.Map, name string) schema.Atom {
	if field, ok := t.FindField(name); ok {
		return d.resolve(field.Type)
	}
	return d.resolve(t.ElementType)
}

// enter visits a field's members. It returns false for a field that is owned as a whole: a scalar, or one that is atomic or empty.
func (d *diff) enter(depth int, atom schema.Atom, before, after reflect.Value) bool {
	granularMap := atom.Map != nil && atom.Map.ElementRelationship != schema.Atomic
	granularList := atom.List != nil && atom.List.ElementRelationship != schema.Atomic
	if !granularMap && !granularList {
		return false
	}
	bothPresent, untyped := before.IsValid() && after.IsValid(), atom.Scalar != nil
	before, after = content(before), content(after)
	fits := func(is func(reflect.Value) bool) bool {
		return (is(before) || !before.IsValid()) && (is(after) || !after.IsValid()) && (!untyped || !bothPresent || is(before) == is(after))
	}
	switch {
	case granularMap && (isMap(before) || isMap(after)):
		if d.unsure = !fits(isMap); !d.unsure {
			return d.enterMap(depth, atom.Map, before, after)
		}
	case granularList && (isList(before) || isList(after)):
		if d.unsure = !fits(isList); !d.unsure {
			return d.enterList(depth, atom.List, before, after)
		}
	default:
		d.unsure = !untyped && (before.IsValid() || after.IsValid())
	}
	return d.unsure
}

func (d *diff) enterMap(depth int, t *schema.Map, before, after reflect.Value) (entered bool) {
	visit := func(name string, atom schema.Atom, before, after reflect.Value) {
		if before.IsValid() || after.IsValid() {
			entered = true
			d.visit(step{depth: depth, name: name}, atom, before, after)
		}
	}
	either := before
	if !either.IsValid() {
		either = after
	}
	if after.IsValid() && after.Type() != either.Type() {
		d.unsure = true
		return true
	}
	if either.Kind() == reflect.Struct {
		for _, field := range d.fieldsOf(either.Type(), t) {
			visit(field.JsonName, field.atom, field.of(before), field.of(after))
		}
		return entered
	}
	names := appendKeys(appendKeys(nil, before), after)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		visit(name, d.typeOfMember(t, name), member(before, name), member(after, name))
	}
	return entered
}

func (d *diff) enterList(depth int, t *schema.List, before, after reflect.Value) (entered bool) {
	element := d.resolve(t.ElementType)
	was, is := d.items(t, element, before), d.items(t, element, after)
	entered = len(was)+len(is) > 0
	for !d.unsure && len(was)+len(is) > 0 {
		order := len(is) - len(was)
		if len(was) > 0 && len(is) > 0 {
			order = was[0].key.Compare(is[0].key)
		}
		var from, to item
		at := step{depth: depth}
		if order <= 0 {
			from, at.item, was = was[0], &was[0].key, was[1:]
		}
		if order >= 0 {
			to, at.item, is = is[0], &is[0].key, is[1:]
		}
		d.visit(at, element, from.value, to.value)
	}
	return entered
}

type item struct {
	key   fieldpath.PathElement
	value reflect.Value
}

// items returns a list's items in the order of their keys.
func (d *diff) items(t *schema.List, element schema.Atom, list reflect.Value) []item {
	if !list.IsValid() {
		return nil
	}
	items := make([]item, list.Len())
	for i := range items {
		key, ok := keyOf(t, element, content(list.Index(i)))
		if !ok {
			d.unsure = true
			return nil
		}
		items[i] = item{key, list.Index(i)}
	}
	slices.SortFunc(items, func(a, b item) int { return a.key.Compare(b.key) })
	for i := 1; i < len(items); i++ {
		d.unsure = d.unsure || items[i].key.Equals(items[i-1].key)
	}
	return items
}

func keyOf(t *schema.List, element schema.Atom, v reflect.Value) (key fieldpath.PathElement, ok bool) {
	if t.ElementRelationship != schema.Associative {
		return key, false
	}
	if len(t.Keys) == 0 {
		return fieldpath.ValueElement(valueOf(v)), isScalar(v)
	}
	if element.Map == nil || !isMap(v) {
		return key, false
	}
	fields := make(value.FieldList, 0, len(t.Keys))
	for _, name := range t.Keys {
		part := member(v, name)
		if !part.IsValid() {
			declared, _ := element.FindField(name)
			part = reflect.ValueOf(declared.Default)
		}
		if part = content(part); !isScalar(part) {
			return key, false
		}
		fields = append(fields, value.Field{Name: name, Value: valueOf(part)})
	}
	fields.Sort()
	return fieldpath.PathElement{Key: &fields}, true
}
