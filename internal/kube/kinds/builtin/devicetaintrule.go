package builtin

import (
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type taintRule = resourcev1.DeviceTaintRule

func deviceTaintRules() *kind.Resource {
	about := betaDoc[resourcev1.DeviceTaint] // The schema's text for the effect leaves out a remark that the column has.
	r := withBeta[*resourcev1beta2.DeviceTaintRule]("v1beta2", kind.Spec[*taintRule]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "devicetaintrules"},
		Traits:       kind.Traits{RequireResourceVersion: true},
		Default:      func(r *taintRule) { defaultDeviceTaint(&r.Spec.Taint) },
		Generation:   specChanged[*taintRule],
		Rules:        kind.Rules[*taintRule]{Prepare: prepareTaintRule, Validate: validateTaintRule, Ignores: []string{"status"}},
		Table: kind.Columns(
			kind.Name[*taintRule](),
			kind.Text("Key", func(r *taintRule) string { return r.Spec.Taint.Key }).About(about("key")),
			kind.Text("Value", func(r *taintRule) string { return r.Spec.Taint.Value }).About(about("value")),
			kind.Text("Effect", func(r *taintRule) string { return string(r.Spec.Taint.Effect) }).About(about("effect")),
			kind.Text("TimeAdded", func(r *taintRule) string { return kind.Since(*r.Spec.Taint.TimeAdded) }).About(about("timeAdded")),
			kind.Age[*taintRule](),
		),
		Subresources: []kind.Subresource{kind.WithoutTable(strictStatusView(func(e *kind.Errors, r, _ *taintRule) {
			checkConditions(e, statusPath.Child("conditions"), r.Status.Conditions)
			checkCount(e, statusPath.Child("conditions"), len(r.Status.Conditions), resourcev1.DeviceTaintRuleStatusMaxConditions)
		}))},
	})
	if beta := r.Version(resourcev1beta2.SchemeGroupVersion); beta != nil {
		beta.RequireResourceVersion, beta.ReturnDeleted = false, true
	}
	return r
}

func prepareTaintRule(req *kind.Request, r, old *taintRule) {
	keepStatus(req, r, old)
	// Tolerations count their seconds from when the present effect began.
	if taint := &r.Spec.Taint; old != nil && taint.Effect != old.Spec.Taint.Effect && taint.TimeAdded.Equal(old.Spec.Taint.TimeAdded) {
		taint.TimeAdded = nil
		defaultDeviceTaint(taint)
	}
}

func validateTaintRule(e *kind.Errors, r, old *taintRule) {
	if at, selector := specPath.Child("deviceSelector"), r.Spec.DeviceSelector; selector != nil {
		if selector.Driver != nil {
			podspec.CSIDriverName(e, at.Child("driver"), *selector.Driver)
		}
		if selector.Pool != nil {
			checkPoolName(e, at.Child("pool"), *selector.Pool)
		}
		checkOptional(e, at.Child("device"), selector.Device, validation.IsDNS1123Label)
	}
	var stored *resourcev1.DeviceTaint
	if old != nil {
		stored = &old.Spec.Taint
	}
	checkDeviceTaint(e, specPath.Child("taint"), &r.Spec.Taint, stored)
}
