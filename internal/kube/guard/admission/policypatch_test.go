package admission

import (
	"context"
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/mutation"
)

// fixedPatch is an expression that gives one operation.
type fixedPatch struct{ op *mutation.JSONPatchVal }

func (fixedPatch) CompilationErrors() []error { return nil }

func (p fixedPatch) ForInput(context.Context, *admission.VersionedAttributes, *admissionv1.AdmissionRequest,
	plugincel.OptionalVariableBindings, *corev1.Namespace, int64,
) (plugincel.EvaluationResult, int64, error) {
	return plugincel.EvaluationResult{EvalResult: types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{p.op})}, 0, nil
}

func TestAPolicysPatchIsBoundedInDepth(t *testing.T) {
	content := map[string]any{}
	for range 300 {
		content = map[string]any{"a": content}
	}
	value, far := types.DefaultTypeAdapter.NativeToValue(content), strings.Repeat("/a", 250)
	a := &admission.VersionedAttributes{VersionedObject: admission.NewLazyObject(&unstructured.Unstructured{Object: content})}
	for _, c := range []struct {
		op      *mutation.JSONPatchVal
		refused bool
	}{
		{&mutation.JSONPatchVal{Op: "add", Path: "/b", Val: value}, false},
		{&mutation.JSONPatchVal{Op: "add", Path: far, Val: value}, true},
		{&mutation.JSONPatchVal{Op: "copy", From: "/a", Path: "/b"}, false},
		{&mutation.JSONPatchVal{Op: "copy", From: "/a", Path: far}, true},
	} {
		_, _, err := depthChecker{fixedPatch{c.op}}.ForInput(t.Context(), a, nil, plugincel.OptionalVariableBindings{}, nil, 0)
		if c.refused && !apierrors.IsBadRequest(err) || !c.refused && err != nil {
			t.Errorf("%s at %d levels gave %v", c.op.Op, strings.Count(c.op.Path, "/"), err)
		}
	}
}
