package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type storageClass = storagev1.StorageClass

const (
	maxStorageParameters     = 512
	maxStorageParameterBytes = 256 << 10
)

func storageClasses() *kind.Resource {
	about := doc[storageClass]
	expands := kind.Bool("AllowVolumeExpansion", func(c *storageClass) bool { return ptr.Deref(c.AllowVolumeExpansion, false) }).About(about("allowVolumeExpansion"))
	expands.Type = "string"
	return kind.Single(kind.Spec[*storageClass]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "storageclasses", Short: []string{"sc"}},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default: func(c *storageClass) {
			kind.Fill(&c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
			kind.Fill(&c.VolumeBindingMode, storagev1.VolumeBindingImmediate)
		},
		Rules: kind.Rules[*storageClass]{Validate: validateStorageClass, Warn: warnStorageClass},
		Table: markDefaultClass(kind.Columns(
			kind.Name[*storageClass](),
			kind.Text("Provisioner", func(c *storageClass) string { return c.Provisioner }).About(about("provisioner")),
			kind.Text("ReclaimPolicy", func(c *storageClass) string { return string(*c.ReclaimPolicy) }).About(about("reclaimPolicy")),
			kind.Text("VolumeBindingMode", func(c *storageClass) string { return string(*c.VolumeBindingMode) }).About(about("volumeBindingMode")),
			expands,
			kind.Age[*storageClass](),
		)),
	})
}

// markDefaultClass marks every class that says that it is the default. From 1.37, only a list has a mark, on the class that new claims get.
func markDefaultClass(table kind.Table[*storageClass]) kind.Table[*storageClass] {
	plain := table.Row
	among := func(classes []kind.Object) func(kind.Object) metav1.TableRow {
		chosen := kind.DefaultClass(classes, kind.DefaultStorageClassKeys...)
		return func(c kind.Object) metav1.TableRow {
			row := plain(c.(*storageClass))
			if c.GetName() == chosen {
				row.Cells[0] = chosen + " (default)"
			}
			return row
		}
	}
	if level.AtLeast(37) {
		table.ListRow = among
	} else {
		table.Row = func(c *storageClass) metav1.TableRow { return among([]kind.Object{c})(c) }
	}
	return table
}

func validateStorageClass(e *kind.Errors, c, old *storageClass) {
	requireFormat(e, field.NewPath("provisioner"), strings.ToLower(c.Provisioner), content.IsLabelKey)
	checkStorageParameters(e, c.Parameters)
	if *c.ReclaimPolicy != "" {
		kind.OneOf(e, field.NewPath("reclaimPolicy"), *c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	}
	kind.OneOf(e, field.NewPath("volumeBindingMode"), *c.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	terms := sets.New(checkTopologyTerm(e, nil, corev1.TopologySelectorTerm{})) // An empty term counts as a repeat.
	for i, term := range c.AllowedTopologies {
		at := field.NewPath("allowedTopologies").Index(i).Child("matchLabelExpressions")
		meaning := checkTopologyTerm(e, at, term)
		if terms.Has(meaning) {
			e.Duplicate(at, "")
		}
		terms.Insert(meaning)
	}
	if old != nil {
		forbidClassUpdate(e, "parameters", !maps.Equal(c.Parameters, old.Parameters))
		forbidClassUpdate(e, "provisioner", c.Provisioner != old.Provisioner)
		forbidClassUpdate(e, "reclaimPolicy", *c.ReclaimPolicy != *old.ReclaimPolicy)
		e.Immutable(field.NewPath("volumeBindingMode"), c.VolumeBindingMode, old.VolumeBindingMode)
	}
}

func forbidUpdate(e *kind.Errors, name string, changed bool) {
	if changed {
		e.Forbidden(field.NewPath(name), "updates to "+name+" are forbidden.")
	}
}

func checkStorageParameters(e *kind.Errors, parameters map[string]string) {
	at := field.NewPath("parameters")
	if len(parameters) > maxStorageParameters {
		e.Add(field.TooLong(at, "", maxStorageParameters))
		return
	}
	if _, ok := parameters[""]; ok {
		e.Invalid(at, "", "field can not be empty.")
	}
	checkMapSize(e, at, parameters, maxStorageParameterBytes)
}

func checkMapSize(e *kind.Errors, at *field.Path, m map[string]string, limit int) {
	size := 0
	for key, value := range m {
		size += len(key) + len(value)
	}
	if size > limit {
		e.Add(field.TooLong(at, "", limit))
	}
}

// checkTopologyTerm returns a text that is equal for terms that differ only in order.
func checkTopologyTerm(e *kind.Errors, at *field.Path, term corev1.TopologySelectorTerm) (meaning string) {
	keys, requirements := sets.New[string](), map[string][]string{}
	for i, requirement := range term.MatchLabelExpressions {
		at, values := at.Index(i), sets.New[string]()
		requireItems(e, at.Child("values"), requirement.Values)
		for j, value := range requirement.Values {
			checkUnique(e, at.Child("values").Index(j), value, values)
		}
		checkFormat(e, at.Child("key"), requirement.Key, content.IsLabelKey)
		checkUnique(e, at.Child("key"), requirement.Key, keys)
		requirements[requirement.Key] = slices.Sorted(maps.Keys(values))
	}
	return fmt.Sprintf("%q", requirements)
}

func warnStorageClass(c, _ *storageClass) (warnings []string) {
	for i, term := range c.AllowedTopologies {
		for j, requirement := range term.MatchLabelExpressions {
			if advice := podspec.DeprecatedNodeLabel(requirement.Key); advice != "" {
				warnings = append(warnings, fmt.Sprintf("allowedTopologies[%d].matchLabelExpressions[%d].key: %s", i, j, advice))
			}
		}
	}
	return warnings
}

func forbidClassUpdate(e *kind.Errors, name string, changed bool) {
	if !level.AtLeast(36) {
		forbidUpdate(e, name, changed)
	} else if changed {
		e.Invalid(field.NewPath(name), nil, "field is immutable")
	}
}
