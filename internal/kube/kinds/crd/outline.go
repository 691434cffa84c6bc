package crd

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/protofield"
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
	message, err := protofield.Without(message, specField, versionsField, schemaField)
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
