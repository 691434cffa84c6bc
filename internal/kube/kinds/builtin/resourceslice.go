package builtin

import (
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type resourceSlice = resourcev1.ResourceSlice

func resourceSlices() *kind.Resource {
	nodeName := func(s *resourceSlice) string { return ptr.Deref(s.Spec.NodeName, "") }
	driver := func(s *resourceSlice) string { return s.Spec.Driver }
	return kind.Single(kind.Spec[*resourceSlice]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "resourceslices"},
		Traits:       kind.Traits{ReturnDeleted: true},
		Generation:   specChanged[*resourceSlice],
		Rules:        kind.Rules[*resourceSlice]{Prepare: prepareResourceSlice, Validate: validateResourceSlice},
		Fields:       map[string]func(*resourceSlice) string{"spec.nodeName": nodeName, "spec.driver": driver},
		Table: kind.Columns(
			kind.Name[*resourceSlice](),
			kind.Text("Node", nodeName).About(doc[resourcev1.ResourceSliceSpec]("nodeName")),
			kind.Text("Driver", driver).About(doc[resourcev1.ResourceSliceSpec]("driver")),
			kind.Text("Pool", func(s *resourceSlice) string { return s.Spec.Pool.Name }).About(doc[resourcev1.ResourcePool]("name")),
			kind.Age[*resourceSlice](),
		),
	})
}

func prepareResourceSlice(_ *kind.Request, s, old *resourceSlice) {
	if old != nil && specChanged(s, old) { // Even a change that is then dropped counts.
		s.Generation = old.Generation + 1
	}
	dropGated(s, old, dropGatedSliceFields)
}

// dropGatedSliceFields drops partitions, taints, binding conditions and consumable capacity.
func dropGatedSliceFields(s *resourceSlice) {
	s.Spec.PerDeviceNodeSelection, s.Spec.SharedCounters = nil, nil
	for i, device := range s.Spec.Devices {
		for name, capacity := range device.Capacity {
			device.Capacity[name] = resourcev1.DeviceCapacity{Value: capacity.Value}
		}
		s.Spec.Devices[i] = resourcev1.Device{Name: device.Name, Attributes: device.Attributes, Capacity: device.Capacity}
	}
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
	names := sets.New[string]()
	checkEach(e, specPath.Child("devices"), spec.Devices, resourcev1.ResourceSliceMaxDevices, func(at *field.Path, device resourcev1.Device) {
		checkDevice(e, at, device)
		checkUnique(e, at.Child("name"), device.Name, names)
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
	var set []string
	if name := spec.NodeName; name != nil && *name == "" {
		e.Invalid(specPath.Child("nodeName"), *name, "must be either unset or set to a non-empty string")
	} else if name != nil {
		set = append(set, "`nodeName`")
		checkFormat(e, specPath.Child("nodeName"), *name, validation.IsDNS1123Subdomain)
	}
	if selector := spec.NodeSelector; selector != nil {
		set = append(set, "`nodeSelector`")
		podspec.NodeSelector(e, specPath.Child("nodeSelector"), selector)
		if len(selector.NodeSelectorTerms) != 1 {
			e.Invalid(specPath.Child("nodeSelector", "nodeSelectorTerms"), selector.NodeSelectorTerms, "must have exactly one node selector term")
		}
	}
	if all := spec.AllNodes; all != nil && !*all {
		e.Invalid(specPath.Child("allNodes"), false, "must be either unset or set to true")
	} else if all != nil {
		set = append(set, "`allNodes`")
	}
	if ptr.Deref(spec.PerDeviceNodeSelection, false) {
		set = append(set, "`perDeviceNodeSelection`")
	}
	const exactlyOne = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required"
	if len(set) == 0 {
		e.Required(specPath, exactlyOne)
	} else if len(set) > 1 {
		e.Invalid(specPath, "{"+strings.Join(set, ", ")+"}", exactlyOne+", but multiple fields are set")
	}
}

func checkDevice(e *kind.Errors, at *field.Path, device resourcev1.Device) {
	const limit = resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	checkFormat(e, at.Child("name"), device.Name, validation.IsDNS1123Label)
	if n := len(device.Attributes) + len(device.Capacity); n > limit {
		e.Invalid(at, n, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", limit))
	}
	for name, attribute := range device.Attributes {
		at := at.Child("attributes").Key(shortKey(name))
		checkAttributeName(e, at, string(name))
		checkAttribute(e, at, attribute)
	}
	for name := range device.Capacity {
		checkAttributeName(e, at.Child("capacity").Key(shortKey(name)), string(name))
	}
}

// shortKey cuts the middle out of a name that is too long to be valid.
func shortKey(name resourcev1.QualifiedName) string {
	const limit = resourcev1.DeviceMaxDomainLength + 1 + resourcev1.DeviceMaxIDLength
	if len(name) <= limit {
		return string(name)
	}
	const kept = limit - len("...")
	return string(name[:(kept+1)/2] + "..." + name[len(name)-kept/2:])
}

func checkAttributeName(e *kind.Errors, at *field.Path, name string) {
	domain, id, qualified := strings.Cut(name, "/")
	switch {
	case name == "":
		e.Required(at, "name required")
		return
	case strings.Contains(id, "/"):
		return // kube-apiserver lets these through.
	case !qualified:
		id = name
	case domain == "":
		e.Required(at, "the domain must not be empty")
	default:
		podspec.CSIDriverName(e, at, domain)
	}
	if id == "" {
		e.Required(at, "the name must not be empty")
		return
	}
	checkLength(e, at, id, resourcev1.DeviceMaxIDLength)
	checkFormat(e, at, id, content.IsCIdentifier)
}

func checkAttribute(e *kind.Errors, at *field.Path, a resourcev1.DeviceAttribute) {
	checkLength(e, at.Child("string"), ptr.Deref(a.StringValue, ""), resourcev1.DeviceAttributeMaxValueLength)
	if version := a.VersionValue; version != nil {
		if _, err := semver.Parse(*version); err != nil {
			e.Invalid(at.Child("version"), *version, "must be a string compatible with semver.org spec 2.0.0")
		}
		checkLength(e, at.Child("version"), *version, resourcev1.DeviceAttributeMaxValueLength)
	}
	if n := countTrue(a.BoolValue != nil, a.IntValue != nil, a.StringValue != nil, a.VersionValue != nil); n == 0 {
		e.Required(at, "exactly one value must be specified")
	} else if n > 1 {
		e.Invalid(at, a, "exactly one value must be specified")
	}
}
