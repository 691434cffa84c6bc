package crd

import (
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// scalePaths says where a custom kind keeps what its scale subresource shows.
type scalePaths struct {
	*apiextv1.CustomResourceSubresourceScale
}

func steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (p *scalePaths) subresource() kind.Subresource {
	scale := kind.Scale(kind.Scaling[*object]{
		ReplicasPath: strings.TrimPrefix(p.SpecReplicasPath, "."),
		Get:          p.get,
		Set: func(obj *object, replicas int32) error {
			return unstructured.SetNestedField(obj.Object, int64(replicas), steps(p.SpecReplicasPath)...)
		},
		Unset: func(obj *object) bool {
			_, found, err := unstructured.NestedFieldNoCopy(obj.Object, steps(p.SpecReplicasPath)...)
			return !found && err == nil
		},
	})
	scale.Body = kind.Define(kind.Spec[*autoscalingv1.Scale]{GroupVersion: autoscalingv1.SchemeGroupVersion, Table: scaleTable()})
	return scale
}

func scaleTable() kind.Table[*autoscalingv1.Scale] {
	age := kind.Age[*autoscalingv1.Scale]()
	age.Type = "date"
	return kind.Columns(
		kind.Name[*autoscalingv1.Scale](),
		kind.Int("Desired", func(s *autoscalingv1.Scale) int32 { return s.Spec.Replicas }).About("Number of desired replicas"),
		kind.Int("Available", func(s *autoscalingv1.Scale) int32 { return s.Status.Replicas }).About("Number of actual replicas"),
		age,
	)
}

func (p *scalePaths) get(obj *object) (spec autoscalingv1.ScaleSpec, status autoscalingv1.ScaleStatus, err error) {
	wanted, _, err := unstructured.NestedInt64(obj.Object, steps(p.SpecReplicasPath)...)
	if err != nil {
		return spec, status, err
	}
	present, _, err := unstructured.NestedInt64(obj.Object, steps(p.StatusReplicasPath)...)
	if err != nil {
		return spec, status, err
	}
	spec.Replicas, status.Replicas = int32(wanted), int32(present)
	status.Selector, err = p.selector(obj)
	return spec, status, err
}

func (p *scalePaths) selector(obj *object) (string, error) {
	if p.LabelSelectorPath == nil || *p.LabelSelectorPath == "" {
		return "", nil
	}
	selector, _, err := unstructured.NestedString(obj.Object, steps(*p.LabelSelectorPath)...)
	return selector, err
}

func (p *scalePaths) validateSpec(e *kind.Errors, obj *object) {
	validateReplicas(e, obj, p.SpecReplicasPath)
}

func (p *scalePaths) validateStatus(e *kind.Errors, obj *object) {
	validateReplicas(e, obj, p.StatusReplicasPath)
	if selector, err := p.selector(obj); err != nil {
		e.Invalid(field.NewPath(*p.LabelSelectorPath), selector, err.Error())
	}
}

func validateReplicas(e *kind.Errors, obj *object, path string) {
	switch replicas, _, err := unstructured.NestedInt64(obj.Object, steps(path)...); {
	case err != nil:
		e.Invalid(field.NewPath(path), replicas, err.Error())
	case replicas < 0:
		e.Invalid(field.NewPath(path), replicas, "should be a non-negative integer")
	case replicas > math.MaxInt32:
		e.Invalid(field.NewPath(path), replicas, fmt.Sprintf("should be less than or equal to %d", math.MaxInt32))
	}
}
