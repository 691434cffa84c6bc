package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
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
	return yamlv2.Marshal(tree)
}

func yamlToJSON(document []byte) (text []byte, strictErrs []error, err error) {
	if err := checkAliases(document); err != nil {
		return nil, nil, err
	}
	text, strictErr := yaml.YAMLToJSONStrict(document)
	if strictErr != nil {
		if text, err = yaml.YAMLToJSON(document); err != nil {
			return nil, nil, fmt.Errorf("error converting YAML to JSON: %w", err)
		}
		strictErrs = []error{strictErr}
	}
	if string(text) == "null" {
		return nil, nil, errors.New("the first YAML document is empty: send exactly one object")
	}
	return text, strictErrs, nil
}

// readsAsJSON reports whether text is a JSON object that the YAML parser is sure to accept, and to read alike.
// The one exception is on purpose: in a value, that parser folds Unicode's line breaks into spaces, and JSON keeps them.
func readsAsJSON(text []byte) bool {
	if text = bytes.Trim(text, " \r\n"); !bytes.HasPrefix(text, []byte("{")) {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		switch next := tokens.PeekKind(); next {
		case '"', '0':
			token, err := tokens.ReadValue()
			if err != nil || next == '0' && !isPlainNumber(token) || next == '"' && !isYAMLString(token) {
				return false
			}
			if parent, length := tokens.StackIndex(tokens.StackDepth()); parent == '{' && length%2 == 1 && !isYAMLKey(token, text[tokens.InputOffset():]) {
				return false
			}
		default:
			if _, err := tokens.ReadToken(); err != nil {
				return false
			}
		}
		if tokens.StackDepth() == 0 {
			return tokens.InputOffset() == int64(len(text))
		}
	}
}

// isPlainNumber is false of 2.0 and 1e3, which YAML takes for integers, and of a number that it may round.
func isPlainNumber(number []byte) bool {
	const exactLength = 15
	if !bytes.ContainsAny(number, ".eE") {
		_, err := strconv.ParseInt(string(number), 10, 64)
		return err == nil
	}
	value, err := strconv.ParseFloat(string(number), 64)
	return err == nil && value != math.Trunc(value) && len(number) <= exactLength
}

// isYAMLString is false of the escapes that YAML 1.1 lacks, \/ and surrogate pairs, and of the characters that it forbids.
func isYAMLString(quoted []byte) bool {
	for i := 0; i < len(quoted); i++ {
		switch c := quoted[i]; {
		case c == '\\':
			if i++; quoted[i] == '/' || quoted[i] == 'u' && (quoted[i+1] == 'd' || quoted[i+1] == 'D') && quoted[i+2] >= '8' {
				return false
			}
		case c >= 0x7f:
			r, size := utf8.DecodeRune(quoted[i:])
			if r < 0xa0 && r != '\u0085' || r == 0xfffe || r == 0xffff {
				return false
			}
			i += size - 1
		}
	}
	return true
}

// isYAMLKey reports whether a key is short, and on one line with its colon.
func isYAMLKey(quoted, after []byte) bool {
	const longest = 1000
	gap := len(after) - len(bytes.TrimLeft(after, " \t"))
	return len(quoted)+gap <= longest && bytes.HasPrefix(after[gap:], []byte(":")) &&
		!bytes.ContainsFunc(quoted, func(r rune) bool { return r == '\u0085' || r == '\u2028' || r == '\u2029' })
}
