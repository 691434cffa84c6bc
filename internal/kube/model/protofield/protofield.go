// Package protofield walks the fields of a protobuf message without decoding it.
//   - A field's bytes are part of the message, not a copy.
//   - Groups, which Kubernetes never writes, count as malformed.
package protofield

import (
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed is the error for bytes that aren't a series of whole fields.
var ErrMalformed = errors.New("malformed protobuf")

// A Value is a field's content: a scalar, or the bytes of a string or message. The zero Value stands for an absent field.
type Value struct {
	Scalar uint64
	Bytes  []byte
}

// A Field is one occurrence of a field in a message.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	Value
}

// Read sets f to a message's first field and returns the rest. It fills f in place because a Field is too large for registers.
func (f *Field) Read(message []byte) (rest []byte, err error) {
	// Nearly all fields have a tag of one byte, and a length or value of one.
	if len(message) >= 2 && message[0]|message[1] < 0x80 && message[0] >= 8 {
		f.Number, f.Type = protowire.Number(message[0]>>3), protowire.Type(message[0]&7)
		switch end := 2 + int(message[1]); {
		case f.Type == protowire.VarintType:
			f.Value = Value{Scalar: uint64(message[1])}
			return message[2:], nil
		case f.Type == protowire.BytesType && end <= len(message):
			f.Value = Value{Bytes: message[2:end]}
			return message[end:], nil
		}
	}
	*f = Field{}
	var size int
	if f.Number, f.Type, size = protowire.ConsumeTag(message); size < 0 {
		return nil, ErrMalformed
	}
	switch message = message[size:]; f.Type {
	case protowire.BytesType:
		f.Bytes, size = protowire.ConsumeBytes(message)
	case protowire.VarintType:
		f.Scalar, size = protowire.ConsumeVarint(message)
	case protowire.Fixed64Type:
		f.Scalar, size = protowire.ConsumeFixed64(message)
	case protowire.Fixed32Type:
		var scalar uint32
		scalar, size = protowire.ConsumeFixed32(message)
		f.Scalar = uint64(scalar)
	default:
		size = -1
	}
	if size < 0 {
		*f = Field{}
		return nil, ErrMalformed
	}
	return message[size:], nil
}

// Next splits the first field off a message.
func Next(message []byte) (f Field, rest []byte, err error) {
	rest, err = f.Read(message)
	return f, rest, err
}

// Each visits a message's fields in order, up to the first error.
func Each(message []byte, visit func(Field) error) (err error) {
	for len(message) > 0 && err == nil {
		var f Field
		if f, message, err = Next(message); err == nil {
			err = visit(f)
		}
	}
	return err
}

// All yields the bytes of each field with that number, up to the first that is malformed.
func All(message []byte, number protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := (Field{}); len(message) > 0; {
			if message, _ = f.Read(message); f.Number == number && f.Type == protowire.BytesType && !yield(f.Bytes) {
				return
			}
		}
	}
}

// Without copies a message, leaving out the field at the end of a path through nested messages.
func Without(message []byte, path ...protowire.Number) (kept []byte, err error) {
	for len(message) > 0 {
		f, rest, err := Next(message)
		switch {
		case err != nil:
			return nil, err
		case f.Number != path[0] || f.Type != protowire.BytesType:
			kept = append(kept, message[:len(message)-len(rest)]...)
		case len(path) > 1:
			nested, err := Without(f.Bytes, path[1:]...)
			if err != nil {
				return nil, err
			}
			kept = protowire.AppendBytes(protowire.AppendTag(kept, f.Number, f.Type), nested)
		}
		message = rest
	}
	return kept, nil
}
