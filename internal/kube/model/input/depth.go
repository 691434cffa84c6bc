// Package input refuses what a client or a webhook sends if it would hurt others.
//   - Before anything decodes or applies it: nesting, and protobuf that the generated decoders would misread.
//   - Once it is an object: values that can't be written in every served encoding, and so would break lists.
//
// Flaws that hurt only the sender are left to the decoders, whose wording clients know.
package input

import (
	"bytes"
	"fmt"
)

// MaxDepth bounds nesting. The deepest real CRDs need about 60 levels.
const MaxDepth = 500

// ErrTooDeep refuses a document for its nesting.
var ErrTooDeep = fmt.Errorf("the document is nested more than %d levels deep", MaxDepth)

// CheckDepth refuses JSON that is nested beyond MaxDepth.
func CheckDepth(text []byte) error {
	// Counting is many times quicker than walking, and most texts have too few brackets to be too deep.
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > MaxDepth && depthOf(text) > MaxDepth {
		return ErrTooDeep
	}
	return nil
}

// depthOf counts the levels of objects and arrays in JSON. A scalar has none.
func depthOf(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}
