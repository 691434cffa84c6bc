// Package gated removes the fields whose feature gate is off.
//   - A feature that the stored object uses stays, whole: a server that had it on wrote that object.
//   - An object that sets no gated field costs one walk, and its predecessor is not looked at.
package gated

import "github.com/keelson/keelson/internal/kube/model/level"

// Found takes one use of a gated field: the gate's name, and the way to remove that use.
type Found func(gate string, drop func())

// Drop removes from obj the uses that visit finds of gates that are off. old is nil on a create.
func Drop[T any](visit func(*T, Found), obj, old *T) {
	var inUse map[string]bool
	visit(obj, func(gate string, drop func()) {
		if level.Enabled(gate) {
			return
		}
		if inUse == nil && old != nil {
			inUse = map[string]bool{}
			visit(old, func(gate string, _ func()) { inUse[gate] = true })
		}
		if !inUse[gate] {
			drop()
		}
	})
}

// Pointer reports an optional field if it is set.
func Pointer[V any](found Found, gate string, field **V) {
	if *field != nil {
		found(gate, func() { *field = nil })
	}
}

// List reports a list if it is there, even empty.
func List[V any](found Found, gate string, field *[]V) {
	if *field != nil {
		found(gate, func() { *field = nil })
	}
}

// Map is List for a map.
func Map[M ~map[K]V, K comparable, V any](found Found, gate string, field *M) {
	if *field != nil {
		found(gate, func() { *field = nil })
	}
}
