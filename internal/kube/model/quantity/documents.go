package quantity

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// CheckJSON checks the quantities in text that is to be decoded into a t. It leaves other flaws to the decoder.
func CheckJSON(text []byte, t reflect.Type) error {
	r := routeOf(t)
	if r == nil {
		return nil
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := r.checkJSON(tokens); errors.Is(err, ErrTooLong) {
		return fmt.Errorf("%.200s: %w", tokens.StackPointer(), err)
	}
	return nil
}

func (r *route) checkJSON(tokens *jsontext.Decoder) error {
	opening := tokens.PeekKind()
	if r == nil || opening != '{' && opening != '[' {
		value, err := tokens.ReadValue()
		if err != nil || r == nil || !r.isQuantity {
			return err
		}
		return Check(bytes.Trim(value, `"`)) // The parser undoes no escapes either.
	}
	_, err := tokens.ReadToken()
	for err == nil && tokens.PeekKind() != '}' && tokens.PeekKind() != ']' {
		next := r
		if opening == '{' {
			name, err := tokens.ReadToken()
			if err != nil {
				return err
			}
			next = r.member(name.String())
		}
		err = next.checkJSON(tokens)
	}
	if err == nil {
		_, err = tokens.ReadToken()
	}
	return err
}

// CheckTree checks the quantities in decoded JSON that is to be converted to a t.
func CheckTree(tree map[string]any, t reflect.Type) error { return routeOf(t).checkTree(tree) }

func (r *route) checkTree(tree any) error {
	if r == nil {
		return nil
	}
	switch tree := tree.(type) {
	case string: // A number has at most 324 digits.
		if r.isQuantity {
			return Check([]byte(tree))
		}
	case []any:
		for _, item := range tree {
			if err := r.checkTree(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for name, value := range tree {
			if err := r.member(name).checkTree(value); err != nil {
				return fmt.Errorf("%.200s: %w", name, err)
			}
		}
	}
	return nil
}

// MayHoldTooLong reports whether any string or number in JSON would be too long, were it a quantity.
func MayHoldTooLong(text []byte) bool {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := tokens.ReadToken()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if kind := token.Kind(); (kind == '"' || kind == '0') && Check([]byte(token.String())) != nil {
			return true
		}
	}
}
