// Package codec turns objects into the bytes of the wire and the store, and back.
//   - Equal objects give equal bytes, so a write that changes nothing is found by comparing bytes.
//   - What a client sends is bounded in size and depth before anything walks it.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// A Format is an encoding, named by its media type.
type Format string

// The formats that the API speaks.
const (
	JSON     Format = "application/json"
	YAML     Format = "application/yaml"
	Protobuf Format = "application/vnd.kubernetes.protobuf"
)

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Marshal encodes obj as it stands inside a list: protobuf has no envelope, JSON no line end.
func Marshal(obj runtime.Object, format Format) ([]byte, error) {
	if format == Protobuf {
		m, ok := obj.(message)
		if !ok {
			return nil, fmt.Errorf("%s has no protobuf encoding", obj.GetObjectKind().GroupVersionKind().Kind)
		}
		return m.Marshal()
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return MarshalJSON(u.Object)
	}
	if reshaped := level.Reshape(obj); reshaped != nil {
		return MarshalJSON(reshaped)
	}
	return MarshalJSON(obj)
}

// MarshalJSON gives what encoding/json would, sooner.
func MarshalJSON(value any) ([]byte, error) {
	return json.Marshal(value, jsonv1.DefaultOptionsV1())
}

// Encode gives obj as a whole document. It must carry its apiVersion and kind.
func Encode(obj runtime.Object, format Format) ([]byte, error) {
	return Item{Object: obj}.AppendDocument(nil, format)
}

// AppendDocument appends the item as a whole document.
func (it Item) AppendDocument(buf []byte, format Format) ([]byte, error) {
	if format == Protobuf {
		message, err := it.In(Protobuf)
		buf = slices.Grow(AppendEnvelopeHead(buf, it.gvk(), message.Size()), message.Size()+len(EnvelopeTail))
		return append(message.appendWhole(buf), EnvelopeTail...), err
	}
	if format == JSON {
		buf, err := it.Append(buf, JSON)
		return append(buf, '\n'), err
	}
	raw, err := it.Bytes(JSON)
	if err == nil {
		raw, err = JSONToYAML(raw)
	}
	return append(buf, raw...), err
}

// Equal reports whether two objects of one type encode alike.
func Equal(a, b runtime.Object) (bool, error) {
	format := JSON
	if _, ok := a.(message); ok {
		format = Protobuf
	}
	rawA, errA := Marshal(a, format)
	rawB, errB := Marshal(b, format)
	return bytes.Equal(rawA, rawB), errors.Join(errA, errB)
}
