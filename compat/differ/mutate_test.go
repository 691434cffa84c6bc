package differ

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// A mutator derives changes from samples. It remembers what it has made, so that the
// rules of one field of a kind are tried once, however many samples have that field.
type mutator struct {
	definitions
	// made and set are shared by all samples. set holds each "definition field" that one of them sets.
	made, set map[string]bool
	// scope is the kind and the step.
	scope string
	// anew repeats the changes whose verdict may depend on the rest of the sample.
	anew    bool
	changes []change
	// plausible are the changes that may well be valid.
	plausible []change
}

// combinations returns n changes of several fields at once, for the rules that hold only in some contexts.
// Each joins two or three changes, all plausible but for at most one. A greater n extends the series.
func combinations(known definitions, s *schema, part object, given []change, seed string, n int) (combined []change) {
	m := &mutator{definitions: known, made: map[string]bool{}, set: map[string]bool{}, plausible: slices.Clone(given)}
	m.visitFields(place{}, part, m.resolve(s))
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))
	for range min(n, len(m.plausible)*len(m.plausible)/4) {
		c := change{}
		for _, from := range [][]change{m.changes, m.plausible, m.plausible, m.plausible}[random.IntN(2):][:2+random.IntN(2)] {
			maps.Copy(c, from[random.IntN(len(from))])
		}
		combined = append(combined, c)
	}
	return combined
}

// A place is a pointer, and the same without indexes and the keys of maps.
type place struct{ pointer, general string }

func (p place) field(name string) place {
	return place{p.pointer + "/" + escape.Replace(name), p.general + "/" + name}
}

func (p place) item(key any) place {
	return place{p.pointer + "/" + escape.Replace(fmt.Sprint(key)), p.general + "/*"}
}

// once adds a change unless one of that sort was made at the same place of the kind.
func (m *mutator) once(at place, sort string, value any) {
	if key := m.scope + at.general + " " + sort; !m.made[key] {
		m.made[key] = true
		m.changes = append(m.changes, change{at.pointer: value})
	}
}

func (m *mutator) each(at place, values ...any) {
	for _, value := range values {
		m.once(at, fmt.Sprint(value), value)
	}
}

// inContext is once for a change that other fields may allow or forbid.
func (m *mutator) inContext(at place, sort string, value any) {
	if !strings.HasPrefix(at.pointer, "/metadata") {
		m.plausible = append(m.plausible, change{at.pointer: value})
		if m.anew {
			delete(m.made, m.scope+at.general+" "+sort)
		}
	}
	m.once(at, sort, value)
}

func (m *mutator) visit(at place, value any, s *schema) {
	s = m.resolve(s)
	m.inContext(at, "missing", nil)
	switch value := value.(type) {
	case object:
		m.each(at, object{}, "a")
		m.visitFields(at, value, s)
	case []any:
		m.each(at, []any{}, "a")
		if len(value) > 0 {
			m.once(at, "duplicate", append(slices.Clone(value), value[0]))
		}
		for i, item := range value {
			m.visit(at.item(i), item, s.Items)
		}
	case bool:
		m.inContext(at, "flipped", !value)
		m.each(at, "a")
	case string:
		m.visitText(at, value, s)
	case int64, float64:
		m.each(at, -1, 0, 70000, math.MaxInt32, math.MaxInt64, "a")
		if s.is("IntOrString") {
			m.each(at, "101%", "")
		}
	}
}

func (m *mutator) visitText(at place, value string, s *schema) {
	m.each(at, "", 1)
	for _, other := range s.Enum {
		if other != value {
			m.inContext(at, fmt.Sprint(other), other)
		}
	}
	switch {
	case s.is("Quantity"):
		m.each(at, "-1", "0", "1500u", "9Ei", "a")
	case s.is("IntOrString"):
		m.each(at, -1, 0, 70000, "0%", "101%", "A_", "a*64")
	case len(s.Enum) > 0:
		m.once(at, "case", strings.ToLower(value))
	case s.Format != "":
		m.each(at, "a")
		m.once(at, "other", m.example(s))
	default:
		m.each(at, "/../B_ %", "a*64", "a*4100", "x.y")
		if upper := strings.ToUpper(value); upper != value {
			m.once(at, "case", upper)
		} else if lower := strings.ToLower(value); lower != value {
			m.once(at, "case", lower)
		}
	}
}

func (m *mutator) visitFields(at place, fields object, s *schema) {
	isMap := s.AdditionalProperties != nil || s.name == "" && s.Properties == nil && (strings.HasSuffix(at.pointer, "abels") || strings.HasSuffix(at.pointer, "nnotations"))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch {
		case at.pointer == "" && (name == "apiVersion" || name == "kind"):
		case isMap:
			m.visit(at.item(name), fields[name], s.AdditionalProperties)
			for _, key := range []string{"", "../B_ %", "a.io/b", strings.Repeat("a", 254)} {
				m.once(at.item(key), "key "+key, fields[name])
			}
		default:
			m.set[s.name+" "+name] = true
			m.visit(at.field(name), fields[name], s.Properties[name])
		}
	}
	if at.pointer != "" || !strings.Contains(m.scope, "/through") {
		m.addAbsent(at, fields, s)
	}
}

// addAbsent tries each field that the sample lacks.
func (m *mutator) addAbsent(at place, fields object, s *schema) {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		_, present := fields[name]
		if present || at.pointer == "/metadata" && (name == "resourceVersion" || name == "managedFields") {
			continue
		}
		// These have dozens of fields, which samples of their own vary.
		if s.is("PodSpec") || s.is("Container") || s.is("Volume") || s.is("PersistentVolumeSpec") || s.is("JSONSchemaProps") {
			m.once(at.field(name), "added", m.example(s.Properties[name]))
		} else {
			m.inContext(at.field(name), "added", m.example(s.Properties[name]))
		}
	}
}
