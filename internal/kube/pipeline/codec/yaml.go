package codec

import (
	"bytes"
	"encoding/json"

	yaml "go.yaml.in/yaml/v2"
)

// JSONToYAML writes any JSON as YAML. The library's function of that name reads
// the JSON as YAML, and so fails on control characters, long keys and some escapes.
func JSONToYAML(text []byte) ([]byte, error) {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return yaml.Marshal(tree)
}
