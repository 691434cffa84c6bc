package codec

import (
	"bytes"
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

// Ties reads an encoded item's ties, and skips everything else.
func (it Item) Ties() (ties kind.Ties, err error) {
	if it.Format != Protobuf {
		return jsonTies(it.Raw)
	}
	err = protofield.Each(it.Raw, func(f protofield.Field) (err error) {
		if f.Number == metadataField {
			ties, err = protobufTies(f.Bytes)
		}
		return err
	})
	return ties, err
}

func protobufTies(metadata []byte) (ties kind.Ties, err error) {
	err = protofield.Each(metadata, func(f protofield.Field) error {
		switch f.Number {
		case uidField:
			ties.UID = types.UID(f.Bytes)
		case deletionTimestampField:
			ties.Deleting = true
		case finalizersField:
			ties.Finalizers = append(ties.Finalizers, string(f.Bytes))
		case ownerReferencesField:
			ties.Owners = append(ties.Owners, metav1.OwnerReference{})
			return ties.Owners[len(ties.Owners)-1].Unmarshal(f.Bytes)
		}
		return nil
	})
	return ties, err
}

// jsonTies stops after the metadata, which comes before the bulk of an object.
func jsonTies(object []byte) (kind.Ties, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	if _, err := decoder.ReadToken(); err != nil {
		return kind.Ties{}, err
	}
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			return kind.Ties{}, err
		}
		if name.String() == "metadata" {
			var m struct {
				UID               types.UID               `json:"uid"`
				DeletionTimestamp *string                 `json:"deletionTimestamp"`
				Finalizers        []string                `json:"finalizers"`
				OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
			}
			err := json.UnmarshalDecode(decoder, &m)
			return kind.Ties{UID: m.UID, Deleting: m.DeletionTimestamp != nil, Finalizers: m.Finalizers, Owners: m.OwnerReferences}, err
		}
		if err := decoder.SkipValue(); err != nil {
			return kind.Ties{}, err
		}
	}
	return kind.Ties{}, errors.New("the object has no metadata")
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
