package fields

import (
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// TypeConverter turns a kind's objects into values that can be merged, and those back into objects of the kind's own Go type.
func TypeConverter(resource *kind.Resource, k *kind.Kind) managedfields.TypeConverter {
	return objects{resource: resource, kind: k}
}
