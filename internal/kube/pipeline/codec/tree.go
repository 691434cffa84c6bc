package codec

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	kjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// DecodeTree reads a client's JSON object, whose depth has been checked.
func DecodeTree(text []byte) (tree map[string]any, strictErrs []error, err error) {
	if tree = quickTree(text); tree == nil {
		strictErrs, err = kjson.UnmarshalStrict(text, &tree)
	}
	return tree, strictErrs, err
}

// quickTree reads a flawless JSON object in one pass, with whole numbers as int64. For any other text it returns nil.
func quickTree(text []byte) map[string]any {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	tree, err := readTree(decoder)
	if _, end := decoder.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return nil
	}
	object, _ := tree.(map[string]any)
	return object
}

// ownDecoder reads what Marshal wrote, and so needn't look for repeated names.
func ownDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

// readMembers reads some members of an object that Marshal wrote, and nothing after the last of them.
func readMembers(text []byte, members kind.Members) (map[string]any, error) {
	decoder, object := ownDecoder(text), map[string]any{}
	_, err := decoder.ReadToken()
	for err == nil && len(object) < len(members) && decoder.PeekKind() == '"' {
		err = readMember(decoder, members, object)
	}
	return object, err
}

func readMember(decoder *jsontext.Decoder, members kind.Members, into map[string]any) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	below, wanted := members[name]
	switch {
	case !wanted:
		_, err = decoder.ReadValue() // Quicker than SkipValue, which goes token by token.
	case below == nil || decoder.PeekKind() != '{':
		into[name], err = readTree(decoder)
	default:
		object := map[string]any{}
		into[name] = object
		for _, err = decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
			err = readMember(decoder, below, object)
		}
		if err == nil {
			_, err = decoder.ReadToken()
		}
	}
	return err
}

func readTree(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		object := map[string]any{}
		for token, err = decoder.ReadToken(); err == nil && token.Kind() != '}'; token, err = decoder.ReadToken() {
			name := token.String()
			if object[name], err = readTree(decoder); err != nil {
				break
			}
		}
		return object, err
	case '[':
		list := []any{}
		for decoder.PeekKind() != ']' {
			item, err := readTree(decoder)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = decoder.ReadToken()
		return list, err
	case '"':
		return token.String(), nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(token.String(), 64)
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}
