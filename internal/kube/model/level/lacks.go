package level

import (
	"reflect"
	"slices"
	"strings"
)

// Lacks reports whether a field of a linked type is newer than the level.
func (l Level) Lacks(t reflect.Type, f reflect.StructField) bool {
	name, encoded := jsonName(f)
	line, _ := l.lookUp(newer, Name(t))
	return encoded && slices.Contains(strings.Fields(line), name)
}
