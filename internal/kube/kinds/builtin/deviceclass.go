package builtin

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	devicecel "k8s.io/dynamic-resource-allocation/cel"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type deviceClass = resourcev1.DeviceClass

func deviceClasses() *kind.Resource {
	return kind.Single(kind.Spec[*deviceClass]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "deviceclasses"},
		Traits:       kind.Traits{ReturnDeleted: true, ValidName: nameIsLongName},
		Generation:   specChanged[*deviceClass],
		Rules: kind.Rules[*deviceClass]{
			Prepare: func(_ *kind.Request, c, old *deviceClass) {
				gated.Drop(func(c *deviceClass, found gated.Found) {
					gated.Pointer(found, "DRAExtendedResource", &c.Spec.ExtendedResourceName)
				}, c, old)
			},
			Validate: validateDeviceClass,
		},
		Table: kind.Columns(kind.Name[*deviceClass](), kind.Age[*deviceClass]()),
	})
}

func validateDeviceClass(e *kind.Errors, c, old *deviceClass) {
	if name := c.Spec.ExtendedResourceName; name != nil && !podspec.IsExtended(corev1.ResourceName(*name)) {
		e.Invalid(specPath.Child("extendedResourceName"), *name, "must be a valid extended resource name")
	}
	if old == nil || !same(c.Spec.Selectors, old.Spec.Selectors) {
		checkDeviceSelectors(e, specPath.Child("selectors"), c.Spec.Selectors)
	}
	checkEach(e, specPath.Child("config"), c.Spec.Config, resourcev1.DeviceConfigMaxSize, func(at *field.Path, config resourcev1.DeviceClassConfiguration) {
		checkDeviceConfig(e, at, config.DeviceConfiguration)
	})
}

// checkEach checks the length of a list, and each item if the length is within the limit.
func checkEach[V any](e *kind.Errors, at *field.Path, items []V, limit int, check func(*field.Path, V)) {
	if checkCount(e, at, len(items), limit) {
		for i, item := range items {
			check(at.Index(i), item)
		}
	}
}

// keyPath is where a repeated key of a list's item is reported: from 1.35 at the item itself.
func keyPath(item *field.Path, key string) *field.Path { return level.Since(35, item, item.Child(key)) }

func checkDeviceSelectors(e *kind.Errors, at *field.Path, selectors []resourcev1.DeviceSelector) {
	checkEach(e, at, selectors, resourcev1.DeviceSelectorsMaxSize, func(at *field.Path, selector resourcev1.DeviceSelector) {
		if selector.CEL == nil {
			e.Required(at.Child("cel"), "")
			return
		}
		at, expression := at.Child("cel", "expression"), selector.CEL.Expression
		if len(expression) > resourcev1.CELSelectorExpressionMaxLength {
			checkLength(e, at, expression, resourcev1.CELSelectorExpressionMaxLength)
			return
		}
		features := devicecel.Features{EnableConsumableCapacity: level.Enabled("DRAConsumableCapacity")}
		result := devicecel.GetCompiler(features).CompileCELExpression(expression, devicecel.Options{EnvType: new(environment.NewExpressions)})
		reportCEL(e, at, expression, result.Error)
		if result.Error == nil && result.MaxCost > resourcev1.CELSelectorExpressionMaxCost {
			e.Forbidden(at, "too complex, exceeds cost limit")
		}
	})
}

func checkDeviceConfig(e *kind.Errors, at *field.Path, config resourcev1.DeviceConfiguration) {
	at = at.Child("opaque")
	if config.Opaque == nil {
		e.Required(at, "")
		return
	}
	podspec.CSIDriverName(e, at.Child("driver"), config.Opaque.Driver)
	checkOpaque(e, at.Child("parameters"), config.Opaque.Parameters)
}

// checkOpaque checks data that only a driver understands.
func checkOpaque(e *kind.Errors, at *field.Path, data runtime.RawExtension) {
	var value any
	switch err := json.Unmarshal(data.Raw, &value); {
	case len(data.Raw) > resourcev1.OpaqueParametersMaxLength:
		e.Add(field.TooLong(at, "", resourcev1.OpaqueParametersMaxLength))
	case err != nil && len(data.Raw) > 0:
		e.Invalid(at, "<value omitted>", "error parsing data as JSON: "+err.Error())
	case value == nil:
		e.Required(at, "")
	default:
		if _, isObject := value.(map[string]any); !isObject {
			e.Invalid(at, "<value omitted>", "must be a valid JSON object")
		}
	}
}
