package level

import (
	_ "embed"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// definitions has a line for each shape that a type has had: its name, the levels, and its schema as JSON.
//
//go:embed definitions.tsv
var definitions string

// RefPrefix starts every reference from one definition to another.
const RefPrefix = "#/definitions/"

// Name returns the name of a Go struct type's definition, such as "io.k8s.api.core.v1.Pod".
func Name(t reflect.Type) string { return util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name()) }

// Definitions returns the OpenAPI schemas of the named types and of all that
// they refer to. The result belongs to the caller.
func Definitions(names ...string) (map[string]*spec.Schema, error) {
	return Served().definitions(names...)
}

func (l Level) definitions(names ...string) (map[string]*spec.Schema, error) {
	found := map[string]*spec.Schema{}
	for pending := append([]string(nil), names...); len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if found[name] != nil {
			continue
		}
		text, ok := l.lookUp(definitions, name)
		if !ok {
			return nil, fmt.Errorf("API level %s has no type %s", l, name)
		}
		found[name] = new(spec.Schema)
		if err := found[name].UnmarshalJSON([]byte(text)); err != nil {
			return nil, fmt.Errorf("read the definition of %s: %w", name, err)
		}
		for _, rest := range strings.Split(text, `"$ref":"`+RefPrefix)[1:] {
			pending = append(pending, rest[:strings.IndexByte(rest, '"')])
		}
	}
	return found, nil
}

// Has reports whether the level has the named type.
func Has(name string) bool {
	_, ok := Served().lookUp(definitions, name)
	return ok
}

// Describe returns the level's text for a field of a type, or "". It parses no more than that text.
func Describe(t reflect.Type, field string) string {
	definition, _ := Served().lookUp(definitions, Name(t))
	_, rest, _ := strings.Cut(definition, `"`+field+`":{"description":`)
	quoted, _ := strconv.QuotedPrefix(rest)
	text, _ := strconv.Unquote(quoted)
	text, _, _ = strings.Cut(text, "\n\nPossible enum values:")
	return text
}
