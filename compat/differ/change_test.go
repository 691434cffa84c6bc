package differ

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/must"
)

// A change maps JSON pointers to new values; null removes. A value may be shorthand:
// "ab*3" is "ababab", and {repeat: 2, of: "a#"} is ["a0", "a1"], or a map with the given `key`.
type change map[string]any

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1")
	unescape = strings.NewReplacer("~0", "~", "~1", "/")
	repeated = regexp.MustCompile(`^(.+)\*(\d+)$`)
)

func steps(pointer string) []string {
	path := strings.Split(pointer, "/")[1:]
	for i := range path {
		path[i] = unescape.Replace(path[i])
	}
	return path
}

func lookUp(value any, pointer string) any {
	for _, step := range steps(pointer) {
		switch parent := value.(type) {
		case object:
			value = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

// on returns base with the change, sharing what is unchanged.
func (c change) on(base object) object {
	for _, pointer := range slices.Sorted(maps.Keys(c)) {
		base = set(base, steps(pointer), expand(c[pointer])).(object)
	}
	return base
}

func set(parent any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	removes := value == nil && len(path) == 1
	if list, ok := parent.([]any); ok {
		i, err := strconv.Atoi(path[0])
		list = slices.Clone(list)
		if err != nil || i >= len(list) {
			i, list = len(list), append(list, nil)
		}
		if removes {
			return slices.Delete(list, i, i+1)
		}
		list[i] = set(list[i], path[1:], value)
		return list
	}
	old, _ := parent.(object)
	fields := object{}
	maps.Copy(fields, old)
	if removes {
		delete(fields, path[0])
	} else {
		fields[path[0]] = set(fields[path[0]], path[1:], value)
	}
	return fields
}

func expand(value any) any {
	switch value := value.(type) {
	case string:
		if match := repeated.FindStringSubmatch(value); match != nil {
			return strings.Repeat(match[1], must.Get(strconv.Atoi(match[2])))
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = expand(item)
		}
		return items
	case object:
		if value["repeat"] != nil {
			return repeat(value)
		}
		fields := object{}
		for key, field := range value {
			fields[key] = expand(field)
		}
		return fields
	}
	return value
}

func repeat(shorthand object) any {
	items, fields := []any{}, object{}
	for i := range decode[int](encode(shorthand["repeat"])) {
		numbered := strings.NewReplacer("#", strconv.Itoa(i))
		items = append(items, expand(decode[any]([]byte(numbered.Replace(string(encode(shorthand["of"])))))))
		fields[numbered.Replace(text(shorthand, "/key"))] = items[i]
	}
	if shorthand["key"] != nil {
		return fields
	}
	return items
}

// merged returns base with part laid over it. Lists are replaced.
func merged(base, part object) object {
	result := maps.Clone(base)
	for key, value := range part {
		old, wasObject := result[key].(object)
		if fields, ok := value.(object); ok && wasObject {
			value = merged(old, fields)
		}
		result[key] = value
	}
	return result
}
