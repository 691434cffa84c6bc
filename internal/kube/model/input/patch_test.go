package input

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"pgregory.net/rapid"

	"github.com/keelson/keelson/internal/must"
)

func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "0" + strings.Repeat("}", levels)
}

func put(op, path, value string) string {
	return fmt.Sprintf(`{"op":%q,"path":%q,"value":%s}`, op, path, value)
}

func relocate(op, from, path string) string {
	return fmt.Sprintf(`{"op":%q,"from":%q,"path":%q}`, op, from, path)
}

func patchOf(operations ...string) jsonpatch.Patch {
	return must.Get(jsonpatch.DecodePatch([]byte("[" + strings.Join(operations, ",") + "]")))
}

func TestPatchDepth(t *testing.T) {
	document, inside := []byte(`{"a":`+nested(300)+`,"b":`+nested(300)+`,"list":[{},{}]}`), "/b"+strings.Repeat("/a", 250)
	var many []string
	for i := range 2 * MaxDepth {
		many = append(many, put("add", fmt.Sprint("/new", i), "{}"), relocate("move", fmt.Sprint("/new", i), fmt.Sprint("/list/0/new", i)))
	}
	for name, c := range map[string]struct {
		patch jsonpatch.Patch
		want  error
	}{
		"up to the limit":          {patchOf(put("add", inside, nested(249))), nil},
		"a value past it":          {patchOf(put("add", inside, nested(250))), ErrTooDeep},
		"a replacement past it":    {patchOf(put("replace", inside, nested(250))), ErrTooDeep},
		"a copy past it":           {patchOf(relocate("copy", "/a", inside)), ErrTooDeep},
		"a move past it":           {patchOf(relocate("move", "/a", inside)), ErrTooDeep},
		"many moves, each shallow": {patchOf(many...), nil},
		"a replacement by nothing": {patchOf(`{"op":"replace","path":""}`), jsonpatch.ErrInvalid},
	} {
		if _, err := ApplyPatch(c.patch, document); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// checkBound holds the bound against the document itself, after each operation.
func checkBound(t interface{ Fatalf(string, ...any) }, patch jsonpatch.Patch, document []byte) {
	root := &place{put: depthOf(document)}
	for i := range patch {
		var err error
		if document, err = ApplyPatch(patch[i:i+1], document); err != nil || len(document) > 1<<16 {
			return
		}
		root.follow(patch[i])
		if depth, bound := depthOf(document), root.depthAt(""); depth > bound {
			t.Fatalf("after operation %d the depth is %d, but the bound %d: %s", i, depth, bound, document)
		}
	}
}

const sampleDocument = `{"a":{"a":{},"b":[[],{"a":{}}]},"b":[{"a":[]},[[{}]]],"~":{}}`

func TestTheBoundIsNeverTooLow(t *testing.T) {
	pointers := rapid.SampledFrom([]string{"/a", "/b", "/a/a", "/a/b", "/a/b/0", "/a/b/-1/a", "/b/0", "/b/1", "/b/-", "/b/0/a", "/b/+0/a/0", "/~", "/~0/a", "x/a/a/a", "/a" + strings.Repeat("/a", 18)})
	rapid.Check(t, func(t *rapid.T) {
		var operations []string
		for document := []byte(sampleDocument); len(operations) < 12; {
			op := put("add", pointers.Draw(t, "path"), nested(rapid.SampledFrom([]int{1, 20}).Draw(t, "levels")))
			if kind := rapid.SampledFrom([]string{"add", "copy", "move"}).Draw(t, "op"); kind != "add" {
				op = relocate(kind, pointers.Draw(t, "from"), pointers.Draw(t, "path"))
			}
			if patched, err := ApplyPatch(patchOf(op), document); err == nil {
				document, operations = patched, append(operations, op)
			} else {
				operations = append(operations, put("add", "/other", "0"))
			}
		}
		checkBound(t, patchOf(operations...), []byte(sampleDocument))
	})
}

func FuzzJSONPatch(f *testing.F) {
	f.Add(`[` + put("add", "/b/-", nested(3)) + `,` + relocate("copy", "/b/2", "/a/b/0/0") + `,` + relocate("move", "/a", "/~0/a") + `]`)
	f.Add(`[` + put("replace", "", "[[null]]") + `,` + put("test", "/0", "[null]") + `,{"op":"remove","path":"/0/-1"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if patch, err := jsonpatch.DecodePatch([]byte(text)); err == nil {
			checkBound(t, patch, []byte(sampleDocument))
		}
	})
}
