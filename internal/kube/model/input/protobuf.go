package input

import (
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keelson/keelson/internal/kube/model/protofield"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// CheckProtobuf checks a message that is to be decoded into a t: its nesting, its quantities, and that it is well formed.
// The generated decoders have no limits, and take a map's entry on trust.
func CheckProtobuf(message []byte, t reflect.Type) error { return shapeOf(t).checkProtobuf(message, 1) }

func (s *shape) checkProtobuf(message []byte, depth int) error {
	const entryKey, entryValue = 1, 2
	if s == nil || !s.isQuantity && s.values == nil && s.byNumber == nil {
		return nil
	}
	if depth > MaxDepth {
		return ErrTooDeep
	}
	return protofield.Each(message, func(f protofield.Field) error {
		hasLength := f.Type == protowire.BytesType
		switch {
		case s.isQuantity:
			return quantity.Check(f.Bytes)
		case s.values == nil:
			return s.field(f.Number).checkProtobuf(f.Bytes, depth+1)
		case f.Number == entryKey && !hasLength, f.Number == entryValue && !hasLength && !s.values.isScalar:
			return protofield.ErrMalformed
		case f.Number == entryValue:
			return s.values.checkProtobuf(f.Bytes, depth+1)
		}
		return nil
	})
}
