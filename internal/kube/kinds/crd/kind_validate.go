package crd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func validateCRD(e *kind.Errors, obj, old *crd) {
	if old != nil && obj.Generation == old.Generation {
		// The schemas passed when they were stored, and compiling their rules is nearly all of the cost.
		obj, old = withBareSchemas(obj), withBareSchemas(old)
	}
	errs, err := libraryErrors(obj, old)
	if len(errs) > 0 && !checksRanges() {
		// The library refuses more than these levels do: a default beyond its format's range, and an example beside
		// the anyOf that spells out int-or-string. Dropping those errors would not do, since it checks no rules after them.
		errs, err = libraryErrors(dropExamples(withoutRanges(obj)), withoutRanges(old))
	}
	if err != nil {
		e.Invalid(field.NewPath("spec", "versions"), field.OmitValueType{}, err.Error())
	}
	// The pipeline reports the rules that hold for all metadata.
	e.Add(slices.DeleteFunc(errs, func(err *field.Error) bool {
		particular := err.Detail == `must be spec.names.plural+"."+spec.group` ||
			err.Field == "metadata.annotations["+apiextv1.KubeAPIApprovedAnnotation+"]"
		return strings.HasPrefix(err.Field, "metadata") && !particular
	})...)
}

func libraryErrors(obj, old *crd) (field.ErrorList, error) {
	internal, err := toInternal(withUnboundedNames(withCheckableSelectors(obj)))
	if err != nil {
		return nil, err
	}
	if old == nil {
		return crdvalidation.ValidateCustomResourceDefinition(context.Background(), internal), nil
	}
	internalOld, err := toInternal(old)
	if err != nil {
		return nil, err
	}
	return crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), internal, internalOld), nil
}

// withCheckableSelectors returns a shallow copy of obj without the selectable fields of any schema
// that has no structure. The library refuses such a schema, but panics as it looks for those fields.
func withCheckableSelectors(obj *crd) *crd {
	checkable := *obj
	checkable.Spec.Versions = slices.Clone(obj.Spec.Versions)
	for i := range checkable.Spec.Versions {
		if version := &checkable.Spec.Versions[i]; len(version.SelectableFields) > 0 {
			if structure, err := structureOf(version); err != nil || structure == nil && version.Schema != nil {
				version.SelectableFields = nil
			}
		}
	}
	return &checkable
}

// withUnboundedNames returns obj, or a copy for which the library estimates the cost of a rule on a name as the levels
// before 1.37 do. Unless a schema declares all the fields below, they allow for a name as long as a whole request.
func withUnboundedNames(obj *crd) *crd {
	readsMetadata := false
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		readsMetadata = readsMetadata || slices.ContainsFunc(s.XValidations, func(r apiextv1.ValidationRule) bool {
			return strings.Contains(r.Rule, "metadata") || strings.Contains(r.MessageExpression, "metadata")
		})
		return false
	})
	if !readsMetadata || level.AtLeast(37) {
		return obj
	}
	obj = obj.DeepCopy()
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool { return s.XEmbeddedResource && declareNames(s) })
	for _, version := range obj.Spec.Versions {
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil && len(version.Schema.OpenAPIV3Schema.XValidations) > 0 {
			declareNames(version.Schema.OpenAPIV3Schema)
		}
	}
	return obj
}

// declareNames adds apiVersion, kind, name and generateName to a resource's schema, if that neither makes nor hides an error.
func declareNames(s *apiextv1.JSONSchemaProps) (changed bool) {
	metadata, hasMetadata := s.Properties["metadata"]
	open := s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
	if s.AdditionalProperties != nil || len(s.Properties) == 0 && !open || hasMetadata && (metadata.Type != "object" || metadata.AdditionalProperties != nil) {
		return false
	}
	declare := func(parent *apiextv1.JSONSchemaProps, names ...string) {
		if parent.Properties == nil {
			parent.Properties = map[string]apiextv1.JSONSchemaProps{}
		}
		for _, name := range names {
			if _, declared := parent.Properties[name]; !declared {
				parent.Properties[name], changed = apiextv1.JSONSchemaProps{Type: "string"}, true
			}
		}
	}
	declare(s, "apiVersion", "kind")
	if declare(&metadata, "name", "generateName"); !changed {
		return false
	}
	for _, name := range []string{"name", "generateName"} {
		property := metadata.Properties[name]
		property.MaxLength = nil
		metadata.Properties[name] = property
	}
	metadata.Type = "object"
	s.Properties["metadata"] = metadata
	return true
}

// withoutRanges returns a copy of obj whose defaults can't fail the library's checks of numeric ranges.
func withoutRanges(obj *crd) *crd {
	if obj == nil {
		return nil
	}
	obj = obj.DeepCopy()
	// A typed branch of an anyOf is valid only if it is bare, so stripping one would hide an error.
	branches := map[*apiextv1.JSONSchemaProps]bool{}
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		for i := range s.AnyOf {
			branches[&s.AnyOf[i]] = true
		}
		return false
	})
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		if branches[s] {
			return false
		}
		if s.Type == "integer" {
			s.Minimum, s.Maximum, s.MultipleOf = wholeBound(s.Minimum), wholeBound(s.Maximum), wholeBound(s.MultipleOf)
		} else if s.Type != "number" {
			return false
		}
		s.Format = ""
		return true
	})
	return obj
}

// withBareSchemas returns a shallow copy of obj whose versions describe no fields.
func withBareSchemas(obj *crd) *crd {
	bare := *obj
	bare.Spec.Versions = slices.Clone(obj.Spec.Versions)
	for i := range bare.Spec.Versions {
		bare.Spec.Versions[i].Schema = &apiextv1.CustomResourceValidation{OpenAPIV3Schema: &apiextv1.JSONSchemaProps{Type: "object"}}
		bare.Spec.Versions[i].SelectableFields = nil
	}
	return &bare
}

func validateCRDStatus(e *kind.Errors, obj, _ *crd) {
	at := field.NewPath("status")
	var status apiextensions.CustomResourceDefinitionStatus
	if err := apiextv1.Convert_v1_CustomResourceDefinitionStatus_To_apiextensions_CustomResourceDefinitionStatus(&obj.Status, &status, nil); err != nil {
		e.Add(field.InternalError(at, err))
	}
	e.Add(crdvalidation.ValidateCustomResourceDefinitionStatus(&status, at)...)
}

// warnOfSchemas names what a write brings in and the server will ignore.
func warnOfSchemas(obj, old *crd) []string {
	warnings := schemaWarnings(obj)
	if old == nil || len(warnings) == 0 {
		return warnings
	}
	known := schemaWarnings(old)
	return slices.DeleteFunc(warnings, func(warning string) bool { return slices.Contains(known, warning) })
}

func schemaWarnings(obj *crd) (warnings []string) {
	oldestPeer := environment.DefaultCompatibilityVersion()
	walkSchemas(obj, func(s *apiextv1.JSONSchemaProps) bool {
		if items := setItems(s); (items == "object" || items == "array") && level.AtLeast(37) {
			warnings = append(warnings,
				fmt.Sprintf("x-kubernetes-list-type: set for items of type %q is not supported by server-side apply or CEL validation rules", items))
		}
		if s.Format == "" || s.Type != "string" && !level.AtLeast(36) {
			return false
		}
		for _, format := range validation.GetUnrecognizedFormats(new(spec.Schema).Typed(s.Type, s.Format), oldestPeer) {
			warnings = append(warnings, fmt.Sprintf("unrecognized format %q", format))
		}
		return false
	})
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// setItems returns the type of the items of a list that is a set, or nothing.
func setItems(s *apiextv1.JSONSchemaProps) string {
	if s.XListType == nil || *s.XListType != "set" || s.Items == nil || s.Items.Schema == nil {
		return ""
	}
	return s.Items.Schema.Type
}
