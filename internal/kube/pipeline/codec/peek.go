package codec

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// Field numbers of runtime.Unknown, of every object, and of metav1.ObjectMeta.
const (
	typeMetaField, rawField = 1, 2
	metadataField           = 1

	uidField, deletionTimestampField, ownerReferencesField, finalizersField = 5, 9, 13, 14
)

// Lifecycle reads an encoded item's lifecycle, and skips everything else.
func (it Item) Lifecycle() (lifecycle kind.Lifecycle, err error) {
	raw, room := it.whole()
	defer room.release()
	if it.Format != Protobuf {
		return jsonLifecycle(raw)
	}
	err = protofield.Each(raw, func(f protofield.Field) (err error) {
		if f.Number == metadataField {
			lifecycle, err = protobufLifecycle(f.Bytes)
		}
		return err
	})
	return lifecycle, err
}

func protobufLifecycle(metadata []byte) (lifecycle kind.Lifecycle, err error) {
	err = protofield.Each(metadata, func(f protofield.Field) error {
		switch f.Number {
		case uidField:
			lifecycle.UID = types.UID(f.Bytes)
		case deletionTimestampField:
			lifecycle.Deleting = true
		case finalizersField:
			lifecycle.Finalizers = append(lifecycle.Finalizers, string(f.Bytes))
		case ownerReferencesField:
			lifecycle.Owners = append(lifecycle.Owners, metav1.OwnerReference{})
			return lifecycle.Owners[len(lifecycle.Owners)-1].Unmarshal(f.Bytes)
		}
		return nil
	})
	return lifecycle, err
}

func jsonLifecycle(object []byte) (kind.Lifecycle, error) {
	decoder, err := seekMetadata(object)
	if err != nil {
		return kind.Lifecycle{}, err
	}
	var m struct {
		UID               types.UID               `json:"uid"`
		DeletionTimestamp *string                 `json:"deletionTimestamp"`
		Finalizers        []string                `json:"finalizers"`
		OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
	}
	err = json.UnmarshalDecode(decoder, &m)
	return kind.Lifecycle{UID: m.UID, Deleting: m.DeletionTimestamp != nil, Finalizers: m.Finalizers, Owners: m.OwnerReferences}, err
}

// seekMetadata returns a decoder whose next value is the metadata, which comes before the bulk of an object.
func seekMetadata(object []byte) (*jsontext.Decoder, error) {
	decoder := ownDecoder(object)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil || name.String() == "metadata" {
			return decoder, err
		}
		if _, err := decoder.ReadValue(); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the object has no metadata")
}

// openStored is openEnvelope without a copy of the message, for a value that begins with the magic number and never changes.
func openStored(value []byte) (raw []byte, gvk schema.GroupVersionKind, err error) {
	var typeMeta runtime.TypeMeta
	err = protofield.Each(value[len(envelopeMagic):], func(f protofield.Field) error {
		switch f.Number {
		case typeMetaField:
			return typeMeta.Unmarshal(f.Bytes)
		case rawField:
			raw = f.Bytes
		}
		return nil
	})
	return raw, typeMeta.GroupVersionKind(), err
}
