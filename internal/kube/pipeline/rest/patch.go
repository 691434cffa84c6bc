package rest

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/quantity"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/trace"
)

// maxPatchOperations bounds a JSON patch, as on kube-apiserver.
const maxPatchOperations = 10_000

// A custom kind has no Go type to give it merge strategies, so it takes all but the last.
var patchTypes = []types.PatchType{types.JSONPatchType, types.MergePatchType, types.ApplyYAMLPatchType, types.StrategicMergePatchType}

func (x *exchange) patch() error {
	allowed := patchTypes
	if x.endpoint.Kind.Custom != nil {
		allowed = allowed[:len(allowed)-1]
	}
	patchType, err := contentType(x.req, allowed)
	if err != nil {
		return err
	}
	options := &metav1.PatchOptions{}
	if err := x.decodeQuery(options); err != nil {
		return err
	}
	if err := invalidOptions("PatchOptions", metavalidation.ValidatePatchOptions(options, patchType)); err != nil {
		return err
	}
	x.setWriteOptions(options, options.DryRun, options.FieldManager)
	body, err := x.readBody()
	if err != nil {
		return err
	}
	if patchType == types.ApplyYAMLPatchType {
		x.auditPatch(body, codec.YAML)
		return x.apply(body, options)
	}
	x.auditPatch(body, codec.JSON)
	if body, _, err = codec.ToJSON(body, codec.JSON); err != nil {
		return badRequest(err)
	}
	if patchType == types.StrategicMergePatchType {
		x.warnOfSharedPorts(body)
	}
	return x.respondWritten(x.endpoint.Edit(x.call, func(old kind.Object) (kind.Object, error) {
		defer trace.EndStep(x.call, trace.Decoding)
		obj := x.endpoint.Body.New()
		strictErrs, err := patchers[patchType](old, body, obj)
		if err == nil {
			err = x.accept(obj, append(strictErrs, x.newerZeros(obj, codec.JSON, options.FieldValidation)...), options.FieldValidation)
		}
		if _, worded := err.(apierrors.APIStatus); err != nil && !worded {
			flaw := field.Invalid(field.NewPath("patch"), registry.Clip(string(body)), registry.Clip(err.Error()))
			return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{flaw})
		}
		return obj, err
	}))
}

func (x *exchange) apply(body []byte, options *metav1.PatchOptions) error {
	intent := &unstructured.Unstructured{}
	strictErrs, err := codec.Decode(body, codec.YAML, intent)
	if err != nil {
		return badRequest(fmt.Errorf("error decoding %s: %w", appliedBody(), err))
	}
	if err := x.judge(strictErrs, options.FieldValidation); err != nil {
		return badRequest(fmt.Errorf("error strict decoding %s: %w", appliedBody(), err))
	}
	trace.EndStep(x.call, trace.Decoding)
	return x.respondWritten(x.endpoint.Apply(x.call, intent, options.Force != nil && *options.Force))
}

// A patcher fills obj with what a patch makes of old. Doubts are unknown and duplicate fields.
type patcher func(old kind.Object, patch []byte, obj kind.Object) (strictErrs []error, err error)

var patchers = map[types.PatchType]patcher{
	types.JSONPatchType:           jsonPatch,
	types.MergePatchType:          mergePatch,
	types.StrategicMergePatchType: strategicPatch,
}

func jsonPatch(old kind.Object, patch []byte, obj kind.Object) ([]error, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, badRequest(fmt.Errorf("error decoding patch: %w", err))
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(operations)))
	}
	var known []struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		From  string               `json:"from"`
		Value runtime.RawExtension `json:"value"`
	}
	strictErrs, err := kjson.UnmarshalStrict(patch, &known)
	if err != nil {
		return nil, badRequest(fmt.Errorf("error decoding patch: %w", err))
	}
	for i, strictErr := range strictErrs {
		strictErrs[i] = fmt.Errorf("json patch %w", strictErr)
	}
	return patchText(old.GetName(), old, obj, strictErrs, func(text []byte) ([]byte, error) {
		patched, err := input.ApplyPatch(operations, text)
		if errors.Is(err, input.ErrTooDeep) {
			return nil, badRequest(fmt.Errorf("error applying patch: %w", err))
		} else if err != nil {
			return nil, unprocessable(err)
		}
		return patched, nil
	})
}

func mergePatch(old kind.Object, patch []byte, obj kind.Object) ([]error, error) {
	changes, strictErrs, err := parsePatch(patch)
	if err != nil {
		return nil, err
	}
	touched, putBack := narrow(old, changes)
	strictErrs, err = patchText(old.GetName(), touched, obj, strictErrs, func(text []byte) ([]byte, error) {
		patched, err := jsonpatch.MergePatch(text, patch)
		if err != nil {
			return nil, badRequest(err)
		}
		return patched, nil
	})
	if err == nil {
		putBack(obj)
	}
	return strictErrs, err
}

// patchText runs a patch that works on JSON text.
func patchText(name string, old, obj kind.Object, strictErrs []error, edit func([]byte) ([]byte, error)) ([]error, error) {
	text, err := codec.Marshal(old, codec.JSON)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	if text, err = edit(text); err != nil {
		return nil, err
	}
	more, err := codec.Decode(text, codec.JSON, obj)
	if meta, builtin := obj.GetObjectKind().(*metav1.TypeMeta); builtin && err == nil && meta.APIVersion == "" {
		return nil, badRequest(fmt.Errorf("the name of the object (%s based on URL) was undeterminable: name must be provided, and the patch must keep apiVersion", name))
	}
	return append(strictErrs, more...), err
}

func strategicPatch(old kind.Object, patch []byte, obj kind.Object) ([]error, error) {
	changes, strictErrs, err := parsePatch(patch)
	if err != nil {
		return nil, err
	}
	touched, putBack := narrow(old, changes)
	original, err := runtime.DefaultUnstructuredConverter.ToUnstructured(touched)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	merged, err := mergeStrategically(original, changes, old)
	if errors.Is(err, mergepatch.ErrNoListOfLists) || errors.Is(err, mergepatch.ErrPatchContentNotMatchRetainKeys) {
		return nil, unprocessable(err)
	} else if err != nil {
		return nil, badRequest(err)
	}
	if err := quantity.CheckTree(merged, reflect.TypeOf(obj)); err != nil {
		return nil, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(merged, obj, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		strictErrs, err = append(strictErrs, strict.Errors()...), nil
	}
	if err == nil {
		err = input.CheckEncodable(obj)
	}
	putBack(obj)
	obj.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind()) // Old patch files name versions that are gone.
	return strictErrs, err
}

func mergeStrategically(original, changes map[string]any, like kind.Object) (merged map[string]any, err error) {
	defer func() {
		if cause := recover(); cause != nil { // The library does so if a list's key is a map, for one. It holds no state.
			err = fmt.Errorf("the patch doesn't have the object's structure: %v", cause)
		}
	}()
	return strategicpatch.StrategicMergeMapPatch(original, changes, like)
}

func parsePatch(patch []byte) (changes map[string]any, strictErrs []error, err error) {
	if changes, strictErrs, err = codec.DecodeTree(patch); err != nil {
		return nil, nil, badRequest(fmt.Errorf("error decoding patch: %w", err))
	}
	return changes, strictErrs, nil
}

// unprocessable keeps the cause, which kube-apiserver drops.
func unprocessable(cause error) error {
	return refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
		"the server rejected our request due to an error in our request: "+registry.Clip(cause.Error()))
}

// appliedBody is what errors call the body of an apply.
func appliedBody() string {
	if level.AtLeast(37) {
		return "patch"
	}
	return "YAML"
}
