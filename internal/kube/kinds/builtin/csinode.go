package builtin

import (
	"fmt"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type csiNode = storagev1.CSINode

func csiNodes() *kind.Resource {
	rules := kind.Rules[*csiNode]{Validate: validateCSINode}
	var subresources []kind.Subresource
	if level.AtLeast(37) {
		rules = rulesWithStatus(validateCSINode, nil)
		subresources = []kind.Subresource{kind.View("status", kind.Rules[*csiNode]{Prepare: prepareCSINodeStatus, Ignores: []string{"metadata", "spec"}})}
	}
	return kind.Single(kind.Spec[*csiNode]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "csinodes"},
		Traits:       kind.Traits{ReturnDeleted: true, RequireResourceVersion: true},
		Rules:        rules,
		Subresources: subresources,
		Table: kind.Columns(
			kind.Name[*csiNode](),
			kind.Int("Drivers", func(n *csiNode) int { return len(n.Spec.Drivers) }).About("Drivers indicates the number of CSI drivers registered on the node"),
			kind.Age[*csiNode](),
		),
	})
}

func prepareCSINodeStatus(r *kind.Request, n, old *csiNode) {
	keepSpecAndMetadata(r, n, old)
	gated.Drop(func(n *csiNode, found gated.Found) { gated.List(found, "CSIVolumeHealth", &n.Status.StorageHealth) }, n, old)
}

func validateCSINode(e *kind.Errors, n, old *csiNode) {
	registered := map[string]storagev1.CSINodeDriver{}
	if old != nil {
		for _, driver := range old.Spec.Drivers {
			registered[driver.Name] = driver
		}
	}
	names := sets.New[string]()
	for i, driver := range n.Spec.Drivers {
		at := specPath.Child("drivers").Index(i)
		checkNodeDriver(e, at, driver)
		checkUnique(e, at.Child("name"), driver.Name, names)
		if was, ok := registered[driver.Name]; ok {
			if level.Enabled("MutableCSINodeAllocatableCount") {
				was.Allocatable = driver.Allocatable
			}
			e.Immutable(specPath.Child("drivers"), driver, was)
		}
	}
}

func checkNodeDriver(e *kind.Errors, at *field.Path, driver storagev1.CSINodeDriver) {
	const maxNodeID = 256
	podspec.CSIDriverName(e, at.Child("name"), driver.Name)
	requireText(e, at.Child("nodeID"), driver.NodeID)
	if len(driver.NodeID) > maxNodeID {
		e.Invalid(at.Child("nodeID"), driver.NodeID, fmt.Sprintf("must be %d characters or less", maxNodeID))
	}
	if a := driver.Allocatable; a != nil && a.Count != nil {
		e.NonNegative(at.Child("allocatable", "count"), int64(*a.Count))
	}
	keys := sets.New[string]()
	for _, key := range driver.TopologyKeys {
		requireText(e, at, key)
		checkUnique(e, at, key, keys)
		checkFormat(e, at, strings.ToLower(key), content.IsLabelKey)
	}
}
