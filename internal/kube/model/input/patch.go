package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// MaxBodyBytes bounds a request's body, as on kube-apiserver.
const MaxBodyBytes = 3 << 20

func init() {
	// A few copies of a copy would otherwise fill the memory. The library has no other way to set this.
	jsonpatch.AccumulatedCopySizeLimit = MaxBodyBytes
}

// ApplyPatch applies a JSON patch, once CheckPatch has passed it.
func ApplyPatch(patch jsonpatch.Patch, document []byte) (patched []byte, err error) {
	if err := CheckPatch(patch, document); err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil { // The library does so on some nulls and missing values. It holds no state.
			patched, err = nil, fmt.Errorf("an operation has a null or missing value where it needs one: %w", jsonpatch.ErrInvalid)
		}
	}()
	return patch.Apply(document)
}

// Relocates reports whether a patch moves or copies, so that its result can't be told without the document.
func Relocates(patch jsonpatch.Patch) bool {
	return slices.ContainsFunc(patch, func(op jsonpatch.Operation) bool { return op["from"] != nil })
}

// CheckPatch refuses a JSON patch if the document could pass MaxDepth after any of its operations.
// Unless the patch Relocates, the document plays no part and may be nil.
func CheckPatch(patch jsonpatch.Patch, document []byte) error {
	var root *place
	if Relocates(patch) {
		root = &place{put: depthOf(document)}
	}
	for _, op := range patch {
		if root.follow(op) > MaxDepth {
			return ErrTooDeep
		}
	}
	return nil
}

// A place bounds the depth of the value at one path, without looking at the value.
//
// The bound has two parts. A value that was put at a path has less depth left at each step below it. And a value that
// was put below a path deepens all that is above it. Bounds only grow, and all indexes of a list share one place,
// since operations shift them. So a bound may be too high, but never too low.
type place struct {
	put      int // the deepest value that was put here
	deepened int // the depth that this value has through what was put below it
	below    map[string]*place
}

// maxPlaceDepth bounds the places that one operation makes. What is put further down counts as put there.
const maxPlaceDepth = 16

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// stepsOf returns the first steps of a JSON pointer, and how many it has in all.
func stepsOf(pointer string) (steps []string, count int) {
	count = strings.Count(pointer, "/")
	steps = strings.SplitN(pointer, "/", maxPlaceDepth+2)[1:][:min(count, maxPlaceDepth)]
	for i, step := range steps {
		if _, err := strconv.Atoi(step); err == nil {
			steps[i] = "-"
		} else {
			steps[i] = unescape.Replace(step)
		}
	}
	return steps, count
}

// follow notes what an operation puts where, and returns the depth that the document may have there. A nil root notes nothing.
func (p *place) follow(op jsonpatch.Operation) (reached int) {
	var depth int
	switch op.Kind() {
	case "add", "replace":
		if value := op["value"]; value != nil {
			depth = depthOf(*value)
		}
	case "move", "copy":
		from, _ := op.From() // An operation without its paths fails when it is applied, and the patch with it.
		depth = p.depthAt(from)
	default:
		return 0
	}
	pointer, _ := op.Path()
	if p != nil {
		p.record(pointer, depth)
	}
	return strings.Count(pointer, "/") + depth
}

func (p *place) record(pointer string, depth int) {
	steps, count := stepsOf(pointer)
	depth += count
	for _, step := range steps {
		p.deepened = max(p.deepened, depth)
		if p.below == nil {
			p.below = map[string]*place{}
		}
		if p.below[step] == nil {
			p.below[step] = &place{}
		}
		p, depth = p.below[step], depth-1
	}
	p.put = max(p.put, depth)
}

func (p *place) depthAt(pointer string) (depth int) {
	steps, left := stepsOf(pointer)
	for ; p != nil; steps, left = steps[1:], left-1 {
		depth = max(depth, p.put-left)
		if len(steps) == 0 {
			return max(depth, p.deepened-left)
		}
		p = p.below[steps[0]]
	}
	return depth
}
