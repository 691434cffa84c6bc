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

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

func visitGatedDevice(d *resourcev1.Device, found gated.Found) {
	gated.List(found, "DRADeviceTaints", &d.Taints)
	gated.Map(found, "DRANodeAllocatableResources", &d.NodeAllocatableResources)
	for i := range d.ConsumesCounters {
		gated.List(found, "DRADeviceCompatibilityGroups", &d.ConsumesCounters[i].CompatibilityGroups)
	}
	gated.List(found, "DRAPartitionableDevices", &d.ConsumesCounters)
	gated.Pointer(found, "DRAPartitionableDevices", &d.NodeName)
	gated.Pointer(found, "DRAPartitionableDevices", &d.NodeSelector)
	gated.Pointer(found, "DRAPartitionableDevices", &d.AllNodes)
	gated.List(found, "DRADeviceBindingConditions", &d.BindingConditions)
	gated.List(found, "DRADeviceBindingConditions", &d.BindingFailureConditions)
	gated.Pointer(found, "DRADeviceBindingConditions", &d.BindsToNode)
	gated.Pointer(found, "DRAConsumableCapacity", &d.AllowMultipleAllocations)
	for name, capacity := range d.Capacity {
		if capacity.RequestPolicy != nil {
			found("DRAConsumableCapacity", func() { d.Capacity[name] = resourcev1.DeviceCapacity{Value: capacity.Value} })
		}
	}
	for name, a := range d.Attributes {
		if hasListValue(a) {
			found("DRAListTypeAttributes", func() {
				d.Attributes[name] = resourcev1.DeviceAttribute{IntValue: a.IntValue, BoolValue: a.BoolValue, StringValue: a.StringValue, VersionValue: a.VersionValue}
			})
		}
	}
}

func hasListValue(a resourcev1.DeviceAttribute) bool {
	return a.IntValues != nil || a.BoolValues != nil || a.StringValues != nil || a.VersionValues != nil
}

// checkDevice checks one device of a slice. old is nil for a new one.
func checkDevice(e *kind.Errors, at *field.Path, device, old *resourcev1.Device) {
	const limit = resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	checkFormat(e, at.Child("name"), device.Name, validation.IsDNS1123Label)
	if n := len(device.Attributes) + len(device.Capacity); n > limit {
		e.Invalid(at, n, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", limit))
	}
	for name, attribute := range device.Attributes {
		list := at.Child("attributes")
		at := list.Key(shortKey(name))
		checkAttributeName(e, level.Since(36, list, at), string(name))
		checkAttribute(e, at, attribute)
	}
	if old == nil || !level.AtLeast(37) || !same(device.Capacity, old.Capacity) {
		checkCapacities(e, at.Child("capacity"), device)
	}
	if old == nil || !same(device.Taints, old.Taints) {
		checkEach(e, at.Child("taints"), device.Taints, resourcev1.DeviceTaintsMaxLength, func(at *field.Path, t resourcev1.DeviceTaint) { checkDeviceTaint(e, at, &t, nil) })
	}
	counterSets := sets.New[string]()
	checkEach(e, at.Child("consumesCounters"), device.ConsumesCounters, resourcev1.ResourceSliceMaxDeviceCounterConsumptionsPerDevice,
		func(at *field.Path, use resourcev1.DeviceCounterConsumption) {
			requireFormat(e, at.Child("counterSet"), use.CounterSet, validation.IsDNS1123Label)
			checkCounters(e, at.Child("counters"), use.Counters, resourcev1.ResourceSliceMaxCountersPerDeviceCounterConsumption)
			checkUnique(e, at, use.CounterSet, counterSets)
		})
	checkBindingConditions(e, at, device.BindingConditions, device.BindingFailureConditions)
}

func checkCounters(e *kind.Errors, at *field.Path, counters map[string]resourcev1.Counter, limit int) {
	if len(counters) == 0 {
		e.Required(at, "")
	}
	if checkCount(e, at, len(counters), limit) {
		for name := range counters {
			checkFormat(e, at, name, validation.IsDNS1123Label)
		}
	}
}

// checkDeviceNodes checks which nodes reach a device, which it says for itself only if its slice leaves that to it.
func checkDeviceNodes(e *kind.Errors, at *field.Path, device *resourcev1.Device, perDevice bool) {
	const when = " `perDeviceNodeSelection` is set to true in the ResourceSlice spec"
	if !perDevice {
		if device.NodeName != nil || device.NodeSelector != nil || device.AllNodes != nil {
			e.Invalid(at, nil, "`nodeName`, `nodeSelector` and `allNodes` can only be set if"+when)
		}
		return
	}
	set := checkNodeChoice(e, at, device.NodeName, device.NodeSelector, device.AllNodes, "must not be empty")
	const exactlyOne = "exactly one of `nodeName`, `nodeSelector`, or `allNodes` is required when" + when
	if len(set) == 0 {
		e.Required(at, exactlyOne)
	} else if len(set) > 1 {
		e.Invalid(at, "{"+strings.Join(set, ", ")+"}", exactlyOne)
	}
}

// checkBindingConditions checks the conditions for which the scheduler waits before it binds a Pod, and those on which it gives up.
func checkBindingConditions(e *kind.Errors, owner *field.Path, awaited, failures []string) {
	if len(awaited)+len(failures) == 0 {
		return
	}
	check := func(name, otherName string, list, other []string) sets.Set[string] {
		at, seen := owner.Child(name), sets.New[string]()
		checkEach(e, at, list, resourcev1.BindingConditionsMaxSize, func(at *field.Path, condition string) { checkFormat(e, at, condition, content.IsLabelKey) })
		for i, condition := range list {
			checkUnique(e, at.Index(i), condition, seen)
		}
		if len(list) == 0 && len(other) > 0 {
			e.Invalid(at, list, name+" are required to use "+otherName)
		}
		return seen
	}
	isAwaited := check("bindingConditions", "bindingFailureConditions", awaited, failures).Has
	check("bindingFailureConditions", "bindingConditions", failures, awaited)
	for i, condition := range failures {
		if isAwaited(condition) {
			e.Invalid(owner.Child("bindingFailureConditions").Index(i), condition, "bindingFailureConditions must not overlap with bindingConditions")
		}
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
	case name == "" && !level.AtLeast(35):
		e.Required(at, "name required")
		return
	case strings.Contains(id, "/"):
		return // kube-apiserver lets these through.
	case !qualified:
		id = name
	case domain == "":
		reportMissing(e, at, "the domain must not be empty")
	default:
		podspec.CSIDriverName(e, at, domain)
	}
	if id == "" && qualified {
		reportMissing(e, at, "the name must not be empty")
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
	if n := kind.CountTrue(a.BoolValue != nil, a.IntValue != nil, a.StringValue != nil, a.VersionValue != nil, hasListValue(a)); n == 0 {
		reportMissing(e, at, "exactly one value must be specified")
	} else if n > 1 {
		e.Invalid(at, a, "exactly one value must be specified")
	}
}

// reportMissing reports a missing part of an attribute, which from 1.35 makes the attribute invalid.
func reportMissing(e *kind.Errors, at *field.Path, detail string) {
	e.Add(level.Since(35, field.Invalid(at, "", detail), field.Required(at, detail)))
}
