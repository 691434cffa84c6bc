package crd

import (
	"fmt"
	"maps"
	"sync"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/kube/model/level"
)

const objectMetaModel = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

var metadataModels = sync.OnceValues(func() (map[string]*spec.Schema, error) { return level.Definitions(objectMetaModel) })

func (v *customVersion) openAPIV2() (*spec.Swagger, error) {
	whole, err := v.definition.whole()
	if err != nil {
		return nil, err
	}
	document, err := builder.BuildOpenAPIV2(dropExamples(whole), v.Name, builder.Options{V2: true, IncludeSelectableFields: true})
	if err != nil {
		return nil, err
	}
	document.Definitions = handler.PruneDefaults(document.Definitions)
	return document, nil
}

func (v *customVersion) openAPIV3() (*spec3.OpenAPI, error) {
	whole, err := v.definition.whole()
	if err != nil {
		return nil, err
	}
	return builder.BuildOpenAPIV3(dropExamples(whole), v.Name, builder.Options{IncludeSelectableFields: true})
}

// dropExamples removes what the library counts as part of a schema's structure, and Kubernetes before 1.36 doesn't.
func dropExamples(obj *crd) *crd {
	if level.AtLeast(36) {
		return obj
	}
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		had := s.Example != nil || s.ExternalDocs != nil
		s.Example, s.ExternalDocs = nil, nil
		return had
	})
	return obj
}

// typeConverter gives field tracking the types of all versions, each built when an object of it comes.
func (d *definition) typeConverter() (managedfields.TypeConverter, error) {
	return versionedTypes{TypeConverter: managedfields.NewDeducedTypeConverter(), versions: d.versions}, nil
}

type versionedTypes struct {
	// The way back to an object needs no schema.
	managedfields.TypeConverter
	versions map[string]*customVersion
}

func (t versionedTypes) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	gvk := obj.GetObjectKind().GroupVersionKind()
	v, ok := t.versions[gvk.Version]
	if !ok {
		return nil, fmt.Errorf("no corresponding type for %v", gvk)
	}
	types, err := v.types()
	if err != nil {
		return nil, err
	}
	return types.ObjectToTyped(obj, options...)
}

// buildTypes makes the schema for field tracking straight from the structure:
// the OpenAPI builder would describe every route first, at many times the cost.
func (v *customVersion) buildTypes() (managedfields.TypeConverter, error) {
	s, err := v.shape()
	if err != nil {
		return nil, err
	}
	legacy := v.definition.outline.Spec.PreserveUnknownFields
	model := new(spec.Schema).Typed("object", "")
	if s.structure != nil && (!legacy || len(structuralschema.ValidateStructural(nil, s.structure)) == 0) {
		model = s.structure.ToKubeOpenAPI()
		addResourceFields(model, true)
	}
	gvk := v.gvk()
	model.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
	models, err := metadataModels()
	if err != nil {
		return nil, err
	}
	models = maps.Clone(models)
	models[gvk.Kind] = model
	return managedfields.NewTypeConverter(models, legacy)
}

// addResourceFields adds the fields that the root and embedded resources have without declaring them.
func addResourceFields(s *spec.Schema, isRoot bool) {
	if s == nil {
		return
	}
	var property spec.Schema
	for name := range s.Properties {
		property = s.Properties[name]
		addResourceFields(&property, false)
		s.Properties[name] = property
	}
	if s.Items != nil {
		addResourceFields(s.Items.Schema, false)
	}
	if s.AdditionalProperties != nil {
		addResourceFields(s.AdditionalProperties.Schema, false)
	}
	if embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource"); embedded || isRoot {
		s.SetProperty("apiVersion", *spec.StringProperty())
		s.SetProperty("kind", *spec.StringProperty())
		s.SetProperty("metadata", *spec.RefSchema(level.RefPrefix + objectMetaModel))
	}
}
