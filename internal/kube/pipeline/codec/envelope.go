package codec

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A protobuf document is a magic number and a runtime.Unknown around the message.
// We write the two ends ourselves so that the message between them can be streamed.
const (
	envelopeMagic = "k8s\x00"
	// EnvelopeTail is the empty contentEncoding and contentType.
	EnvelopeTail = "\x1a\x00\x22\x00"
)

// AppendEnvelopeHead appends what precedes a protobuf message of the given size.
func AppendEnvelopeHead(buf []byte, gvk schema.GroupVersionKind, size int) []byte {
	apiVersion, kind := gvk.ToAPIVersionAndKind()
	buf = AppendFieldHead(append(buf, envelopeMagic...), 1, FieldSize(len(apiVersion))+FieldSize(len(kind)))
	buf = append(AppendFieldHead(buf, 1, len(apiVersion)), apiVersion...)
	buf = append(AppendFieldHead(buf, 2, len(kind)), kind...)
	return AppendFieldHead(buf, 2, size)
}

// AppendFieldHead appends the tag and length of a protobuf field that holds size bytes.
func AppendFieldHead(buf []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(buf, number, protowire.BytesType), uint64(size))
}

// FieldSize is the room that such a field takes, if its number is below 16.
func FieldSize(size int) int { return 1 + protowire.SizeBytes(size) }

func openEnvelope(document []byte) (raw []byte, gvk schema.GroupVersionKind, err error) {
	rest, ok := bytes.CutPrefix(document, []byte(envelopeMagic))
	if !ok {
		return nil, gvk, errors.New("provided data does not appear to be a protobuf message, expected prefix [107 56 115 0]")
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(rest); err != nil {
		return nil, gvk, err
	}
	version, err := schema.ParseGroupVersion(envelope.APIVersion)
	return envelope.Raw, version.WithKind(envelope.Kind), err
}
