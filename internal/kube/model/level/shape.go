package level

import (
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Reshape returns what to encode as JSON in place of obj, if its linked type would give
// other members than the level's even when pruned. For nearly every kind it returns nil.
func Reshape(obj runtime.Object) any {
	switch obj := obj.(type) {
	case *storagev1.CSINode:
		if AtLeast(37) {
			return nil
		}
		return struct {
			*storagev1.CSINode
			Status *struct{} `json:"status,omitempty"`
		}{CSINode: obj}
	case *resourcev1.ResourceSlice:
		if AtLeast(35) {
			return nil
		}
		type spec struct {
			*resourcev1.ResourceSliceSpec
			Devices []resourcev1.Device `json:"devices"`
		}
		return struct {
			*resourcev1.ResourceSlice
			Spec spec `json:"spec"`
		}{obj, spec{&obj.Spec, obj.Spec.Devices}}
	}
	return nil
}
