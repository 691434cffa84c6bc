package crd

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// The field numbers on the way to a CRD's schemas.
const (
	specField     protowire.Number = 2
	versionsField protowire.Number = 7
	schemaField   protowire.Number = 4
)

// readOutline returns a CRD without what makes it large: its schemas, annotations and managed fields.
// It runs at start for every CRD, and holds up all other changes, so it decodes no schema if it can help it.
func readOutline(change kind.Change) (*crd, error) {
	message := change.Message()
	if message == nil {
		whole, err := change.Object()
		if err != nil {
			return nil, err
		}
		return outlineOf(whole.(*crd)), nil
	}
	message, err := withoutField(message, specField, versionsField, schemaField)
	if err != nil {
		return nil, err
	}
	var partial crd
	if err := partial.Unmarshal(message); err != nil {
		return nil, err
	}
	apiextv1.SetObjectDefaults_CustomResourceDefinition(&partial)
	return outlineOf(&partial), nil
}

func outlineOf(whole *crd) *crd {
	outline := &crd{Spec: whole.Spec, Status: whole.Status, ObjectMeta: metav1.ObjectMeta{
		Name: whole.Name, UID: whole.UID, Generation: whole.Generation,
		DeletionTimestamp: whole.DeletionTimestamp, Finalizers: whole.Finalizers,
	}}
	outline.Spec.Versions = slices.Clone(whole.Spec.Versions)
	for i := range outline.Spec.Versions {
		outline.Spec.Versions[i].Schema = nil
	}
	return outline
}

// withoutField copies a protobuf message, leaving out the field at the end of a path through nested messages.
func withoutField(message []byte, path ...protowire.Number) (kept []byte, err error) {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		message = message[size:]
		if number != path[0] || wireType != protowire.BytesType {
			kept = append(kept, field...)
		} else if len(path) > 1 {
			nested, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			if nested, err = withoutField(nested, path[1:]...); err != nil {
				return nil, err
			}
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, wireType), nested)
		}
	}
	return kept, nil
}
