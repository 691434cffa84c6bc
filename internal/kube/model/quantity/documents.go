package quantity

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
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

// CheckProtobuf checks the quantities in a message that is to be decoded into a t.
// It also refuses a malformed way to one, since the generated decoders read some of those in a way of their own.
func CheckProtobuf(message []byte, t reflect.Type) error { return routeOf(t).checkProtobuf(message) }

func (r *route) checkProtobuf(message []byte) error {
	for r != nil && len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 || r.values != nil && wireType != protowire.BytesType {
			return errors.New("malformed protobuf")
		}
		if wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			content, _ := protowire.ConsumeBytes(message[tagSize:])
			check := r.field(number).checkProtobuf
			if r.isQuantity {
				check = Check
			}
			if err := check(content); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}
