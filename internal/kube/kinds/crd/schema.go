package crd

import (
	"fmt"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A customVersion is one version of a custom kind. Each form of its schema is built on first use.
type customVersion struct {
	*apiextv1.CustomResourceDefinitionVersion
	definition *definition
	index      int
	scale      *scalePaths

	shape      func() (*shape, error)
	validators func() (*validators, error)
	types      func() (managedfields.TypeConverter, error)
}

func newCustomVersion(d *definition, index int) *customVersion {
	v := &customVersion{CustomResourceDefinitionVersion: &d.outline.Spec.Versions[index], definition: d, index: index}
	if v.Subresources != nil && v.Subresources.Scale != nil {
		v.scale = &scalePaths{v.Subresources.Scale}
	}
	v.shape = sync.OnceValues(v.buildShape)
	v.validators = sync.OnceValues(v.buildValidators)
	v.types = sync.OnceValues(v.buildTypes)
	return v
}

// A shape is a structural schema, and which passes over an object it calls for.
type shape struct {
	// structure is nil for a v1beta1 CRD whose schema is missing or isn't structural.
	structure *structuralschema.Structural
	rules     *ruleTree

	hasDefaults, hasEmbedded, hasListTypes bool
}

func (v *customVersion) buildShape() (*shape, error) {
	whole, err := v.definition.whole()
	if err != nil {
		return nil, err
	}
	structure, err := structureOf(&whole.Spec.Versions[v.index])
	if whole.Spec.PreserveUnknownFields && err != nil || err == nil && structure == nil {
		return &shape{}, nil
	}
	if err == nil {
		err = defaulting.PruneDefaults(structure)
	}
	if err != nil {
		return nil, fmt.Errorf("schema of %s, version %s: %w", whole.Name, v.Name, err)
	}
	s := &shape{structure: structure}
	visitor := structuralschema.Visitor{Structural: func(node *structuralschema.Structural) bool {
		s.hasDefaults = s.hasDefaults || node.Default.Object != nil
		s.hasEmbedded = s.hasEmbedded || node.XEmbeddedResource
		s.hasListTypes = s.hasListTypes || node.XListType != nil && *node.XListType != "atomic"
		node.Description = "" // Most of a schema's bytes, and needed only for OpenAPI.
		return true
	}}
	visitor.Visit(structure)
	s.rules = newRuleTree(structure, true)
	return s, nil
}

// schemaOf returns a version's schema in the libraries' form, or nil if it has none.
func schemaOf(version *apiextv1.CustomResourceDefinitionVersion) (*apiextensions.JSONSchemaProps, error) {
	if version.Schema == nil {
		return nil, nil
	}
	var internal apiextensions.CustomResourceValidation
	err := apiextv1.Convert_v1_CustomResourceValidation_To_apiextensions_CustomResourceValidation(version.Schema, &internal, nil)
	return internal.OpenAPIV3Schema, err
}

func structureOf(version *apiextv1.CustomResourceDefinitionVersion) (*structuralschema.Structural, error) {
	props, err := schemaOf(version)
	if err != nil {
		return nil, err
	}
	return structuralschema.NewStructural(props)
}

// prune drops what the schema doesn't describe, and the nulls that it doesn't allow.
func (v *customVersion) prune(obj *object) (unknown []string, err error) {
	return v.pruneWith(obj, defaulting.PruneNonNullableNullsWithoutDefaults)
}

func (v *customVersion) pruneMerged(obj kind.Object) error {
	_, err := v.pruneWith(obj.(*object), func(any, *structuralschema.Structural) {})
	return err
}

func (v *customVersion) pruneWith(obj *object, dropNulls func(any, *structuralschema.Structural)) (unknown []string, err error) {
	s, err := v.shape()
	if err != nil {
		return nil, err
	}
	if unknown, err = pruneMetadata(obj); err != nil {
		return nil, err
	}
	if !v.definition.outline.Spec.PreserveUnknownFields {
		options := structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
		unknown = append(unknown, pruning.PruneWithOptions(obj.Object, s.structure, true, options)...)
		dropNulls(obj.Object, s.structure)
	}
	if s.hasEmbedded {
		malformed, paths := objectmeta.CoerceWithOptions(nil, obj.Object, s.structure, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
		if malformed != nil {
			return nil, malformed
		}
		unknown = append(unknown, paths...)
	}
	return unknown, nil
}

// repair drops the malformed parts of embedded metadata, which may have been
// stored before the schema called it metadata. What it can't mend, prune reports.
func (v *customVersion) repair(obj kind.Object) {
	if s, err := v.shape(); err == nil && s.hasEmbedded {
		_ = objectmeta.Coerce(nil, obj.(*object).Object, s.structure, false, true)
	}
}

func (v *customVersion) fillDefaults(obj *object) {
	// A schema that doesn't load has been reported by prune.
	if s, err := v.shape(); err == nil && s.hasDefaults {
		defaulting.Default(obj.Object, s.structure)
	}
}
