package level

import (
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// newer has a line for each linked type with fields that a level lacks: its name, the level, and those fields.
//
//go:embed newer.tsv
var newer string

// pruners holds a pruner for each kind's Go type that has been seen.
var pruners sync.Map

// Prune zeroes the fields of a built-in object that the level lacks, and returns the paths of those that were set.
func Prune(obj kind.Object) (unknown []string, err error) {
	v := reflect.ValueOf(obj)
	return prunerOf(v.Type()).prune(v), nil
}

func prunerOf(t reflect.Type) pruner {
	p, ok := pruners.Load(t)
	if !ok {
		p, _ = pruners.LoadOrStore(t, planPruning(t, map[reflect.Type]bool{}))
	}
	return p.(pruner)
}

// A pruner lists the fields of a struct that are newer than the level, or lead to such fields.
type pruner []prunedField

type prunedField struct {
	index int
	name  string // Empty for an inlined struct.
	below pruner // Nil if the field itself is newer.
}

// planPruning doesn't enter a type from within itself. The test of newer.tsv checks that this misses nothing.
func planPruning(t reflect.Type, entered map[reflect.Type]bool) pruner {
	t = elementType(t)
	if t.Kind() != reflect.Struct || entered[t] {
		return nil
	}
	entered[t] = true
	defer delete(entered, t)
	line, _ := Served().lookUp(newer, Name(t))
	lacking := strings.Fields(line)
	var p pruner
	for f := range t.Fields() {
		name, encoded := jsonName(f)
		if !encoded {
			continue
		}
		if slices.Contains(lacking, name) {
			p = append(p, prunedField{f.Index[0], name, nil})
		} else if below := planPruning(f.Type, entered); below != nil {
			p = append(p, prunedField{f.Index[0], name, below})
		}
	}
	return p
}

func elementType(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}

func jsonName(f reflect.StructField) (name string, encoded bool) {
	tag, tagged := f.Tag.Lookup("json")
	name, _, _ = strings.Cut(tag, ",")
	return name, f.IsExported() && name != "-" && (tagged || f.Anonymous)
}

// prune builds paths on the way back up, so that it allocates nothing for an object that is within the level.
func (p pruner) prune(v reflect.Value) (paths []string) {
	switch v.Kind() {
	case reflect.Pointer:
		return p.prune(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			if below := p.prune(v.Index(i)); below != nil {
				paths = appendBelow(paths, fmt.Sprintf("[%d]", i), below)
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); { // Ranging over a function would move paths to the heap.
			key, value := entries.Key(), entries.Value()
			settable := reflect.New(value.Type()).Elem()
			settable.Set(value)
			if below := p.prune(settable); below != nil {
				v.SetMapIndex(key, settable)
				paths = appendBelow(paths, key.String(), below)
			}
		}
	case reflect.Struct:
		for _, f := range p {
			if field := v.Field(f.index); f.below != nil {
				paths = appendBelow(paths, f.name, f.below.prune(field))
			} else if !field.IsZero() {
				field.SetZero()
				paths = append(paths, f.name)
			}
		}
	}
	return paths
}

func appendBelow(paths []string, parent string, below []string) []string {
	for _, path := range below {
		if parent != "" && path[0] != '[' {
			path = "." + path
		}
		paths = append(paths, parent+path)
	}
	return paths
}
