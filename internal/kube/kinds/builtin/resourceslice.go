package builtin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type resourceSlice = resourcev1.ResourceSlice

func resourceSlices() *kind.Resource {
	nodeName := func(s *resourceSlice) string { return ptr.Deref(s.Spec.NodeName, "") }
	driver := func(s *resourceSlice) string { return s.Spec.Driver }
	pool := func(s *resourceSlice) string { return s.Spec.Pool.Name }
	fields := map[string]func(*resourceSlice) string{"spec.nodeName": nodeName, "spec.driver": driver}
	if level.AtLeast(37) {
		fields["spec.pool.name"] = pool
	}
	return kind.Single(kind.Spec[*resourceSlice]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "resourceslices"},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default:      defaultResourceSlice,
		Generation:   specChanged[*resourceSlice],
		Rules:        kind.Rules[*resourceSlice]{Prepare: prepareResourceSlice, Validate: validateResourceSlice, Warn: warnResourceSlice},
		Fields:       fields,
		Table: kind.Columns(
			kind.Name[*resourceSlice](),
			kind.Text("Node", nodeName).About(doc[resourcev1.ResourceSliceSpec]("nodeName")),
			kind.Text("Driver", driver).About(doc[resourcev1.ResourceSliceSpec]("driver")),
			kind.Text("Pool", pool).About(doc[resourcev1.ResourcePool]("name")),
			kind.Age[*resourceSlice](),
		),
	})
}

func prepareResourceSlice(_ *kind.Request, s, old *resourceSlice) {
	if old != nil && specChanged(s, old) { // Even a change that is then dropped counts.
		s.Generation = old.Generation + 1
	}
	gated.Drop(visitGatedSlice, s, old)
}

func defaultResourceSlice(s *resourceSlice) {
	for i := range s.Spec.Devices {
		for j := range s.Spec.Devices[i].Taints {
			defaultDeviceTaint(&s.Spec.Devices[i].Taints[j])
		}
	}
}

func visitGatedSlice(s *resourceSlice, found gated.Found) {
	gated.Pointer(found, "DRAPartitionableDevices", &s.Spec.PerDeviceNodeSelection)
	gated.List(found, "DRAPartitionableDevices", &s.Spec.SharedCounters)
	gated.Pointer(found, "DRAPartitionableDevicesType", &s.Spec.PartitionTypeAttribute)
	gated.List(found, "DRAOptionalNodeOperations", &s.Spec.SkipNodeOperations)
	for i := range s.Spec.Devices {
		visitGatedDevice(&s.Spec.Devices[i], found)
	}
}

func warnResourceSlice(s, _ *resourceSlice) []string {
	if driver := s.Spec.Driver; driver != strings.ToLower(driver) && level.AtLeast(35) {
		return []string{fmt.Sprintf("spec.driver: driver names should be lowercase; %q contains uppercase characters", driver)}
	}
	return nil
}

func validateResourceSlice(e *kind.Errors, s, old *resourceSlice) {
	spec, pool := &s.Spec, specPath.Child("pool")
	podspec.CSIDriverName(e, specPath.Child("driver"), spec.Driver)
	checkPoolName(e, pool.Child("name"), spec.Pool.Name)
	if spec.Pool.ResourceSliceCount <= 0 {
		e.Invalid(pool.Child("resourceSliceCount"), spec.Pool.ResourceSliceCount, "must be greater than zero")
	}
	if spec.Pool.Generation < 0 {
		e.Invalid(pool.Child("generation"), spec.Pool.Generation, "must be greater than or equal to zero")
	}
	if old != nil {
		e.Immutable(pool.Child("name"), spec.Pool.Name, old.Spec.Pool.Name)
		e.Immutable(specPath.Child("driver"), spec.Driver, old.Spec.Driver)
		e.Immutable(specPath.Child("nodeName"), spec.NodeName, old.Spec.NodeName)
	}
	checkSliceNodes(e, spec)
	if spec.SharedCounters != nil && spec.Devices != nil {
		e.Invalid(specPath, "", "only one of `sharedCounters` or `devices` is allowed")
	}
	checkSliceDevices(e, spec, old)
	names := sets.New[string]()
	checkEach(e, specPath.Child("sharedCounters"), spec.SharedCounters, resourcev1.ResourceSliceMaxCounterSets, func(at *field.Path, set resourcev1.CounterSet) {
		requireFormat(e, at.Child("name"), set.Name, validation.IsDNS1123Label)
		checkCounters(e, at.Child("counters"), set.Counters, resourcev1.ResourceSliceMaxCountersPerCounterSet)
		checkUnique(e, at, set.Name, names)
	})
}

func checkSliceDevices(e *kind.Errors, spec *resourcev1.ResourceSliceSpec, old *resourceSlice) {
	limit, names, stored := resourcev1.ResourceSliceMaxDevices, sets.New[string](), map[string]*resourcev1.Device{}
	if slices.ContainsFunc(spec.Devices, func(d resourcev1.Device) bool { return len(d.Taints)+len(d.ConsumesCounters) > 0 }) {
		limit = resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	if old != nil {
		for i := range old.Spec.Devices {
			stored[old.Spec.Devices[i].Name] = &old.Spec.Devices[i]
		}
	}
	checkEach(e, specPath.Child("devices"), spec.Devices, limit, func(at *field.Path, device resourcev1.Device) {
		checkDevice(e, at, &device, stored[device.Name])
		checkDeviceNodes(e, at, &device, ptr.Deref(spec.PerDeviceNodeSelection, false))
		checkUnique(e, keyPath(at, "name"), device.Name, names)
	})
}

func checkPoolName(e *kind.Errors, at *field.Path, name string) {
	if name == "" {
		e.Required(at, "")
		return
	}
	checkLength(e, at, name, resourcev1.PoolNameMaxLength)
	for part := range strings.SplitSeq(name, "/") {
		checkFormat(e, at, part, validation.IsDNS1123Subdomain)
	}
}

func checkSliceNodes(e *kind.Errors, spec *resourcev1.ResourceSliceSpec) {
	set := checkNodeChoice(e, specPath, spec.NodeName, spec.NodeSelector, spec.AllNodes, "must be either unset or set to a non-empty string")
	if selector := spec.NodeSelector; selector != nil && len(selector.NodeSelectorTerms) != 1 {
		e.Invalid(specPath.Child("nodeSelector", "nodeSelectorTerms"), selector.NodeSelectorTerms, "must have exactly one node selector term")
	}
	if each := spec.PerDeviceNodeSelection; each != nil && !*each {
		e.Invalid(specPath.Child("perDeviceNodeSelection"), false, "must be either unset or set to true")
	} else if each != nil {
		set = append(set, "`perDeviceNodeSelection`")
	}
	const exactlyOne = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required"
	if len(set) == 0 {
		e.Required(specPath, exactlyOne)
	} else if len(set) > 1 {
		e.Invalid(specPath, "{"+strings.Join(set, ", ")+"}", exactlyOne+", but multiple fields are set")
	}
}

// checkNodeChoice checks the three ways in which a slice or a device names its nodes, and returns those that it uses.
func checkNodeChoice(e *kind.Errors, at *field.Path, name *string, selector *corev1.NodeSelector, all *bool, ifEmptyName string) (set []string) {
	if name != nil && *name == "" {
		e.Invalid(at.Child("nodeName"), *name, ifEmptyName)
	} else if name != nil {
		set = append(set, "`nodeName`")
		checkFormat(e, at.Child("nodeName"), *name, validation.IsDNS1123Subdomain)
	}
	if selector != nil {
		set = append(set, "`nodeSelector`")
		podspec.NodeSelector(e, at.Child("nodeSelector"), selector)
	}
	if all != nil && !*all {
		e.Invalid(at.Child("allNodes"), false, "must be either unset or set to true")
	} else if all != nil {
		set = append(set, "`allNodes`")
	}
	return set
}
