package builtin

import (
	"maps"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type volumeAttributesClass = storagev1.VolumeAttributesClass

func volumeAttributesClasses() *kind.Resource {
	return kind.Single(kind.Spec[*volumeAttributesClass]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "volumeattributesclasses", Short: []string{"vac"}},
		Traits:       kind.Traits{ReturnDeleted: true},
		Rules:        kind.Rules[*volumeAttributesClass]{Validate: validateVolumeAttributesClass},
		Table: kind.Columns(
			kind.Name[*volumeAttributesClass](),
			kind.Text("DriverName", func(c *volumeAttributesClass) string { return c.DriverName }).About(doc[volumeAttributesClass]("driverName")),
			kind.Age[*volumeAttributesClass](),
		),
	})
}

func validateVolumeAttributesClass(e *kind.Errors, c, old *volumeAttributesClass) {
	requireFormat(e, field.NewPath("driverName"), strings.ToLower(c.DriverName), content.IsLabelKey)
	checkStorageParameters(e, c.Parameters)
	if len(c.Parameters) == 0 {
		e.Required(field.NewPath("parameters"), "must contain at least one key/value pair")
	}
	if old != nil {
		forbidUpdate(e, "driverName", c.DriverName != old.DriverName)
		forbidUpdate(e, "parameters", !maps.Equal(c.Parameters, old.Parameters))
	}
}
