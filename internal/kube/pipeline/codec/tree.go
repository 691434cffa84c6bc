package codec

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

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
