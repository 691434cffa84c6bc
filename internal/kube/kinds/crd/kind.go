package crd

import (
	"bytes"
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type crd = apiextv1.CustomResourceDefinition

var crdResource = apiextv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Resource describes CustomResourceDefinitions themselves. They are stored as v1 in
// protobuf, which kube-apiserver reads and which is quicker to open than its v1beta1 JSON.
func (c *Controller) Resource() *kind.Resource {
	names := kind.Names{Plural: crdResource.Resource, Short: []string{"crd", "crds"}, Categories: []string{"api-extensions"}}
	current := kind.Define(kind.Spec[*crd]{
		GroupVersion: apiextv1.SchemeGroupVersion,
		Names:        names,
		Traits:       kind.Traits{RequireResourceVersion: true, AnyFinalizer: true},
		Prune:        func(obj *crd) ([]string, error) { return level.Prune(obj) },
		Default:      apiextv1.SetObjectDefaults_CustomResourceDefinition,
		Generation:   specChanged,
		Reserve:      c.reserveNames,
		Rules:        kind.Rules[*crd]{Prepare: prepareCRD, Validate: validateCRD, Warn: warnOfSchemas, Ignores: []string{"status"}},
		Deletion:     kind.Deletion[*crd]{Terminate: markForCleanup},
		Table:        definitionTable(),
		Subresources: []kind.Subresource{kind.WithoutTable(kind.View("status", kind.Rules[*crd]{
			Prepare:  prepareCRDStatus,
			Validate: validateCRDStatus,
			Ignores:  []string{"spec"},
		}))},
	})
	legacy := kind.Define(kind.Spec[*apiextv1beta1.CustomResourceDefinition]{
		GroupVersion: apiextv1beta1.SchemeGroupVersion,
		Names:        names,
		Traits:       kind.Traits{Unserved: true},
		Default:      apiextv1beta1.SetObjectDefaults_CustomResourceDefinition,
	})
	return &kind.Resource{
		Versions: []*kind.Kind{current, legacy},
		Convert:  convertCRD,
		StoredAs: legacy.Version,
		Prefix:   crdResource.Group + "/" + crdResource.Resource,
	}
}

// convertCRD converts between v1 and v1beta1, either way.
func convertCRD(_ context.Context, obj kind.Object, _ *kind.Kind) (kind.Object, error) {
	if current, ok := obj.(*crd); ok {
		internal, err := toInternal(current.DeepCopy())
		if err != nil {
			return nil, err
		}
		legacy := &apiextv1beta1.CustomResourceDefinition{}
		return legacy, apiextv1beta1.Convert_apiextensions_CustomResourceDefinition_To_v1beta1_CustomResourceDefinition(internal, legacy, nil)
	}
	legacy, internal, current := obj.(*apiextv1beta1.CustomResourceDefinition), &apiextensions.CustomResourceDefinition{}, &crd{}
	if err := apiextv1beta1.Convert_v1beta1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(legacy.DeepCopy(), internal, nil); err != nil {
		return nil, err
	}
	return current, apiextv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(internal, current, nil)
}

// toInternal gives the form that the validation library takes. It shares memory with obj.
func toInternal(obj *crd) (*apiextensions.CustomResourceDefinition, error) {
	internal := &apiextensions.CustomResourceDefinition{}
	return internal, apiextv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(obj, internal, nil)
}

// specChanged compares encodings: reflection over a large schema takes far longer.
func specChanged(obj, old *crd) bool {
	now, err := obj.Spec.Marshal()
	before, oldErr := old.Spec.Marshal()
	return err != nil || oldErr != nil || !bytes.Equal(now, before)
}

// reserveNames replaces the client's status with the server's, and holds the names
// that it accepts until the write is over. A dry run takes no names.
func (c *Controller) reserveNames(r *kind.Request, obj, old *crd) (finish func(kind.Outcome), err error) {
	obj.Status = apiextv1.CustomResourceDefinitionStatus{}
	if old != nil {
		old.Status.DeepCopyInto(&obj.Status)
	}
	if r.DryRun {
		return func(kind.Outcome) {}, nil
	}
	release := c.settle(obj)
	return func(kind.Outcome) { release() }, nil
}

func prepareCRD(_ *kind.Request, obj, _ *crd) {
	if hook := obj.Spec.Conversion.Webhook; hook != nil && hook.ClientConfig != nil && len(hook.ClientConfig.CABundle) == 0 {
		hook.ClientConfig.CABundle = nil // Protobuf tells an empty one from none, and JSON doesn't.
	}
	if stored, err := apihelpers.GetCRDStorageVersion(obj); err == nil && !apihelpers.IsStoredVersion(obj, stored) {
		obj.Status.StoredVersions = append(obj.Status.StoredVersions, stored)
	}
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		respell(s.Default)
		respell(s.Example)
		for i := range s.Enum {
			respell(&s.Enum[i])
		}
		return false
	})
}

func prepareCRDStatus(_ *kind.Request, obj, old *crd) { obj.Spec = old.Spec }

// respell gives a JSON value its one spelling, so that key order or spacing is never a change.
// A value that isn't JSON is left for validation to report.
func respell(value *apiextv1.JSON) {
	var decoded any
	if value == nil || json.Unmarshal(value.Raw, &decoded) != nil {
		return
	}
	if raw, err := json.Marshal(decoded); err == nil {
		value.Raw = raw
	}
}

// walkSchemas visits every node of every version's schema. A visit reports whether it set a field of the node.
func walkSchemas(obj *crd, visit func(*apiextv1.JSONSchemaProps) (changed bool)) {
	for _, version := range obj.Spec.Versions {
		if version.Schema != nil {
			walkSchema(version.Schema.OpenAPIV3Schema, visit)
		}
	}
}

func walkSchema(s *apiextv1.JSONSchemaProps, visit func(*apiextv1.JSONSchemaProps) bool) (changed bool) {
	if s == nil {
		return false
	}
	if len(s.Properties) > 0 {
		var property apiextv1.JSONSchemaProps // One allocation for all: a node is large.
		for name := range s.Properties {
			if property = s.Properties[name]; walkSchema(&property, visit) {
				s.Properties[name] = property
			}
		}
	}
	if s.Items != nil {
		walkSchema(s.Items.Schema, visit)
	}
	if s.AdditionalProperties != nil {
		walkSchema(s.AdditionalProperties.Schema, visit)
	}
	for _, branches := range [][]apiextv1.JSONSchemaProps{s.AllOf, s.AnyOf, s.OneOf} {
		for i := range branches {
			walkSchema(&branches[i], visit)
		}
	}
	walkSchema(s.Not, visit)
	return visit(s)
}
