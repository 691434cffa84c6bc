package codec

import (
	"bytes"
	"fmt"

	yaml "go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// MaxBodyBytes bounds a request's body, as on kube-apiserver.
	MaxBodyBytes = 3 << 20
	// MaxDepth bounds nesting. The deepest real CRDs need about 60 levels.
	MaxDepth = 500
	// maxExpandedBytes bounds a YAML document with its aliases written out.
	maxExpandedBytes = 2 * MaxBodyBytes
)

// ErrTooDeep refuses a document for its nesting.
var ErrTooDeep = fmt.Errorf("the document is nested more than %d levels deep", MaxDepth)

// CheckDepth refuses JSON that is nested beyond MaxDepth. It leaves other flaws to the decoder.
func CheckDepth(text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// messageTooDeep follows every field that could be a message: the generated decoders recurse without a limit.
// It must get past whatever they get past, which is more than protowire does.
func messageTooDeep(raw []byte, depth int) bool {
	if depth > MaxDepth {
		return true
	}
	// A level takes two bytes at least, so what is shorter can't reach the limit.
	for len(raw) > 2*(MaxDepth-depth) {
		var tag, size uint64
		switch tag, raw = looseVarint(raw); protowire.Type(tag & 7) {
		case protowire.VarintType:
			_, raw = looseVarint(raw)
		case protowire.Fixed32Type:
			size = 4
		case protowire.Fixed64Type:
			size = 8
		case protowire.BytesType:
			if size, raw = looseVarint(raw); size <= uint64(len(raw)) && messageTooDeep(raw[:size], depth+1) {
				return true
			}
		}
		raw = raw[min(size, uint64(len(raw))):]
	}
	return false
}

// looseVarint drops the bits that overflow, as the generated decoders do.
func looseVarint(raw []byte) (value uint64, rest []byte) {
	for i, b := range raw {
		if value |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			return value, raw[i+1:]
		}
	}
	return value, nil
}

// checkAliases refuses YAML that its aliases blow up. The library's own guard
// counts nodes, so it lets one long string be repeated many thousand times.
func checkAliases(document []byte) error {
	if !bytes.ContainsRune(document, '&') || !bytes.ContainsRune(document, '*') {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return err
	}
	if expandedSize(&root, map[*yaml.Node]int{}) > maxExpandedBytes {
		return fmt.Errorf("the YAML document's aliases expand it beyond %d bytes", maxExpandedBytes)
	}
	return nil
}

func expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		return anchors[node.Alias]
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), maxExpandedBytes+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
