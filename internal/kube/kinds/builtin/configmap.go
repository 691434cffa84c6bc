package builtin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type configMap = corev1.ConfigMap

const frozenDetail = "field is immutable when `immutable` is set"

func configMaps() *kind.Resource {
	return kind.Single(kind.Spec[*configMap]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "configmaps", Short: []string{"cm"}, Namespaced: true},
		Rules:        kind.Rules[*configMap]{Validate: validateConfigMap},
		Table: kind.Columns(
			kind.Name[*configMap](),
			countColumn("Data", func(c *configMap) int { return len(c.Data) + len(c.BinaryData) }).About(doc[configMap]("data")),
			kind.Age[*configMap](),
		).Reading("data."+kind.Keys, "binaryData."+kind.Keys),
	})
}

func validateConfigMap(e *kind.Errors, c, old *configMap) {
	if old != nil && ptr.Deref(old.Immutable, false) {
		checkFrozen(e, "immutable", c.Immutable, old.Immutable)
		checkFrozen(e, "data", c.Data, old.Data)
		checkFrozen(e, "binaryData", c.BinaryData, old.BinaryData)
	}
	size := checkDataKeys(e, "data", c.Data) + checkDataKeys(e, "binaryData", c.BinaryData)
	for key := range c.BinaryData {
		if _, both := c.Data[key]; both {
			e.Invalid(field.NewPath("data").Key(key), key, "duplicate of key present in binaryData")
		}
	}
	if size > corev1.MaxSecretSize {
		e.Add(field.TooLong(field.NewPath(""), "", corev1.MaxSecretSize))
	}
}

// checkFrozen reports a change to a field of a ConfigMap or Secret that is marked immutable.
func checkFrozen[V any](e *kind.Errors, name string, value, old V) {
	if !same(value, old) {
		e.Forbidden(field.NewPath(name), frozenDetail)
	}
}

// checkDataKeys reports keys that can't be file names, and returns the size of the values.
func checkDataKeys[V string | []byte](e *kind.Errors, name string, data map[string]V) (size int) {
	for key, value := range data {
		if faults := validation.IsConfigMapKey(key); len(faults) > 0 {
			e.Invalid(field.NewPath(name).Key(key), key, faults...)
		}
		size += len(value)
	}
	return size
}
