package builtin

import (
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type storageCapacity = storagev1.CSIStorageCapacity

func csiStorageCapacities() *kind.Resource {
	return kind.Single(kind.Spec[*storageCapacity]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "csistoragecapacities", Namespaced: true},
		Traits:       kind.Traits{RequireResourceVersion: true},
		Rules:        kind.Rules[*storageCapacity]{Validate: validateStorageCapacity},
	})
}

func validateStorageCapacity(e *kind.Errors, c, old *storageCapacity) {
	if old != nil {
		e.Immutable(field.NewPath("nodeTopology"), c.NodeTopology, old.NodeTopology)
		e.Immutable(field.NewPath("storageClassName"), c.StorageClassName, old.StorageClassName)
	}
	checkSelector(e, field.NewPath("nodeTopology"), c.NodeTopology)
	checkFormat(e, field.NewPath("storageClassName"), c.StorageClassName, validation.IsDNS1123Subdomain)
	if c.Capacity != nil {
		podspec.NonNegativeQuantity(e, field.NewPath("capacity"), *c.Capacity)
	}
}
