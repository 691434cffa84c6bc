package codec

import (
	"bytes"
	"fmt"

	yaml "go.yaml.in/yaml/v3"

	"github.com/keelson/keelson/internal/kube/model/input"
)

// maxExpandedBytes bounds a YAML document with its aliases written out.
const maxExpandedBytes = 2 * input.MaxBodyBytes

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
