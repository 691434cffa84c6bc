package crd

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// sharedRules holds compiled rules by the hash of their node. The same node recurs
// within a CRD, in its versions, in its next generation and in its neighbours.
var sharedRules = lru.New(512)

// A ruleTree is the part of a schema that leads to CEL rules. A node's rules are compiled
// when an object first has a value there: most objects use a small part of a large schema.
type ruleTree struct {
	schema *structuralschema.Structural
	// own runs the rules of this node alone. It is nil if there are none.
	own           func() *cel.Validator
	properties    map[string]*ruleTree
	items, values *ruleTree
}

// newRuleTree returns nil for a schema with no rules. isResource says that the node has apiVersion, kind and metadata.
func newRuleTree(s *structuralschema.Structural, isResource bool) *ruleTree {
	if s == nil {
		return nil
	}
	t := ruleTree{schema: s}
	if isResource && len(s.Properties["metadata"].XValidations) > 0 {
		// Such rules see fields that their node doesn't declare, so they can't be compiled apart.
		t.own = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s, true, celconfig.PerCallLimit) })
		return new(t)
	}
	if len(s.XValidations) > 0 {
		t.own = sync.OnceValue(func() *cel.Validator { return compileNode(s, isResource) })
	}
	for name, property := range s.Properties {
		if child := newRuleTree(&property, property.XEmbeddedResource); child != nil {
			if t.properties == nil {
				t.properties = map[string]*ruleTree{}
			}
			t.properties[name] = child
		}
	}
	if s.Items != nil {
		t.items = newRuleTree(s.Items, s.Items.XEmbeddedResource)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Structural != nil {
		t.values = newRuleTree(s.AdditionalProperties.Structural, s.AdditionalProperties.Structural.XEmbeddedResource)
	}
	if t.own == nil && t.properties == nil && t.items == nil && t.values == nil {
		return nil
	}
	return new(t)
}

// compileNode compiles a node's rules, and none of those below it.
func compileNode(s *structuralschema.Structural, isResource bool) *cel.Validator {
	alone := withoutRules(s)
	alone.XValidations = s.XValidations
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode([]any{isResource, alone}); err != nil {
		return cel.NewValidator(alone, isResource, celconfig.PerCallLimit)
	}
	key := string(hash.Sum(nil))
	if shared, ok := sharedRules.Get(key); ok {
		return shared.(*cel.Validator)
	}
	compiled := cel.NewValidator(alone, isResource, celconfig.PerCallLimit)
	sharedRules.Add(key, compiled)
	return compiled
}

func withoutRules(s *structuralschema.Structural) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	bare := *s
	bare.XValidations = nil
	bare.Items = withoutRules(s.Items)
	bare.Properties = maps.Clone(s.Properties)
	for name, property := range s.Properties {
		bare.Properties[name] = *withoutRules(&property)
	}
	if values := s.AdditionalProperties; values != nil {
		bare.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: values.Bool, Structural: withoutRules(values.Structural)}
	}
	return &bare
}

// validatorFor returns a validator with every rule that bears on the values found at this node.
func (t *ruleTree) validatorFor(found []any) *cel.Validator {
	if t == nil || len(found) == 0 {
		return nil
	}
	v := cel.Validator{Schema: t.schema}
	if t.own != nil {
		if own := t.own(); own != nil {
			v = *own
		}
	}
	var (
		items, values []any
		properties    = map[string][]any{}
	)
	for _, value := range found {
		switch value := value.(type) {
		case []any:
			if t.items != nil {
				items = append(items, value...)
			}
		case map[string]any:
			if t.values != nil {
				values = slices.AppendSeq(values, maps.Values(value))
			}
			for name := range t.properties {
				if property, ok := value[name]; ok {
					properties[name] = append(properties[name], property)
				}
			}
		}
	}
	if len(items) > 0 {
		v.Items = t.items.validatorFor(items)
	}
	if len(values) > 0 {
		v.AdditionalProperties = t.values.validatorFor(values)
	}
	if len(properties) > 0 {
		v.Properties = make(map[string]cel.Validator, len(properties))
		for name, found := range properties {
			v.Properties[name] = *t.properties[name].validatorFor(found)
		}
	}
	return &v
}

// showTypes words failed rules as Kubernetes 1.34 does: with the type of the rule's node, where the library shows its value.
func (t *ruleTree) showTypes(errs field.ErrorList, obj any) {
	if len(errs) == 0 || level.AtLeast(35) {
		return
	}
	types := map[string]string{}
	t.collectTypes(nil, obj, types)
	for _, err := range errs {
		if err.Type != field.ErrorTypeInvalid && err.Type != field.ErrorTypeDuplicate {
			continue
		}
		nodeType, hasRules := types[err.Field]
		// A rule's fieldPath moves its error from an object to a field below it.
		if moved := is[field.OmitValueType](err.BadValue) && nodeType != "array"; moved {
			err.BadValue = "object"
		} else if hasRules {
			err.BadValue = nodeType
		}
	}
}

// collectTypes notes, by path, the type of each value that has rules.
func (t *ruleTree) collectTypes(at *field.Path, value any, types map[string]string) {
	if t == nil {
		return
	}
	if t.own != nil {
		types[at.String()] = t.schema.Type
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			t.items.collectTypes(at.Index(i), item, types)
		}
	case map[string]any:
		for name, entry := range value {
			t.properties[name].collectTypes(at.Child(name), entry, types)
			t.values.collectTypes(at.Key(name), entry, types)
		}
	}
}
