package builtin

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// checkDeviceTolerations is needed although taints are gated off: a claim keeps its tolerations all the same.
func checkDeviceTolerations(e *kind.Errors, request *field.Path, tolerations []resourcev1.DeviceToleration) {
	for i, t := range tolerations {
		at := request.Child("tolerations").Index(i)
		checkIfSet(e, at.Child("key"), t.Key, content.IsLabelKey)
		kind.OneOf(e, at.Child("operator"), t.Operator, resourcev1.DeviceTolerationOpEqual, resourcev1.DeviceTolerationOpExists)
		if t.Operator == resourcev1.DeviceTolerationOpEqual {
			checkFormat(e, at.Child("value"), t.Value, content.IsLabelValue)
		} else if t.Operator == resourcev1.DeviceTolerationOpExists && t.Value != "" {
			e.Invalid(at.Child("value"), t.Value, "must be empty for operator `Exists`")
		}
		if t.Effect != "" {
			kind.OneOf(e, at.Child("effect"), t.Effect, resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNoSchedule)
		}
	}
}
