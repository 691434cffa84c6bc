package registry

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/kube/pipeline/fields"
)

// TypeConverter gives mutating policies the schema by which they merge, or nil for a kind that has none.
func (t admissionTypes) TypeConverter(gvk schema.GroupVersionKind) managedfields.TypeConverter {
	k := t.find(gvk)
	if k == nil || k.New == nil {
		return nil
	}
	return fields.TypeConverter(t.endpoint.served.Resource, k)
}
