package admission

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
	"google.golang.org/protobuf/types/known/structpb"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/mutation"

	"github.com/keelson/keelson/internal/kube/model/input"
)

// A depthChecker bounds the nesting that a policy's JSON patch can reach, since a policy may make its operations
// from what a tenant wrote. The library evaluates and applies them in one go, so the check is part of the evaluation.
type depthChecker struct{ plugincel.MutatingEvaluator }

func (d depthChecker) ForInput(ctx context.Context, a *admission.VersionedAttributes, request *admissionv1.AdmissionRequest,
	variables plugincel.OptionalVariableBindings, namespace *corev1.Namespace, budget int64,
) (plugincel.EvaluationResult, int64, error) {
	result, budget, err := d.MutatingEvaluator.ForInput(ctx, a, request, variables, namespace, budget)
	list, isList := result.EvalResult.(traits.Lister)
	if err != nil || result.Error != nil || !isList {
		return result, budget, err
	}
	patch, err := patchOf(list)
	var document []byte
	if err == nil && input.Relocates(patch) {
		document, err = json.Marshal(a.VersionedObject.Object())
	}
	if err != nil {
		return result, budget, err
	}
	if err := input.CheckPatch(patch, document); err != nil {
		return result, budget, apierrors.NewBadRequest("a mutating policy's patch can't be applied: " + err.Error())
	}
	return result, budget, nil
}

// An operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from,omitempty"`
	Value any    `json:"value,omitempty"`
}

// patchOf leaves out what isn't an operation or isn't JSON. The library refuses that in its own words, before it applies anything.
func patchOf(list traits.Lister) (jsonpatch.Patch, error) {
	var operations []operation
	for items := list.Iterator(); items.HasNext() == types.True; {
		native, _ := items.Next().ConvertToNative(reflect.TypeFor[*mutation.JSONPatchVal]())
		given, ok := native.(*mutation.JSONPatchVal)
		if !ok {
			continue
		}
		op := operation{Op: given.Op, Path: given.Path, From: given.From}
		if given.Val != nil {
			op.Value, _ = given.Val.ConvertToNative(reflect.TypeFor[*structpb.Value]())
		}
		operations = append(operations, op)
	}
	text, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	return jsonpatch.DecodePatch(text)
}
