package builtin

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func defaultDeviceTolerations(tolerations []resourcev1.DeviceToleration) {
	for i := range tolerations {
		kind.FillZero(&tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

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
			kind.OneOf(e, at.Child("effect"), t.Effect, taintEffects()...)
		}
	}
}

func taintEffects() []resourcev1.DeviceTaintEffect {
	all := []resourcev1.DeviceTaintEffect{resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNone}
	return level.Since(35, all, all[:2])
}

func defaultDeviceTaint(t *resourcev1.DeviceTaint) {
	kind.Fill(&t.TimeAdded, metav1.Now().Rfc3339Copy())
}

// checkDeviceTaint lets an effect stay that a later level has stored. old may be nil.
func checkDeviceTaint(e *kind.Errors, at *field.Path, t, old *resourcev1.DeviceTaint) {
	checkFormat(e, at.Child("key"), t.Key, content.IsLabelKey)
	checkFormat(e, at.Child("value"), t.Value, content.IsLabelValue)
	if old == nil || old.Effect != t.Effect {
		requireOneOf(e, at.Child("effect"), t.Effect, taintEffects()...)
	}
}
