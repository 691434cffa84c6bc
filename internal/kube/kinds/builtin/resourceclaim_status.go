package builtin

import (
	"math"
	"regexp"
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// A deviceID names one device in the cluster, or one share of it.
type deviceID struct{ Driver, Pool, Device, ShareID string }

func allocatedID(r resourcev1.DeviceRequestAllocationResult) deviceID {
	return deviceID{r.Driver, r.Pool, r.Device, string(ptr.Deref(r.ShareID, ""))}
}

func reportedID(d resourcev1.AllocatedDeviceStatus) deviceID {
	return deviceID{d.Driver, d.Pool, d.Device, ptr.Deref(d.ShareID, "")}
}

func allocationResults(c *resourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if c.Status.Allocation == nil {
		return nil
	}
	return c.Status.Allocation.Devices.Results
}

func allocatedDevices(c *resourceClaim) sets.Set[deviceID] {
	return sets.New(mapped(allocationResults(c), allocatedID)...)
}

func prepareResourceClaimStatus(r *kind.Request, c, old *resourceClaim) {
	keepSpecAndMetadata(r, c, old)
	gated.Drop(visitGatedClaimStatus, c, old)
	// A scheduler that frees a device doesn't know of the status that its driver wrote.
	freed := allocatedDevices(old).Difference(allocatedDevices(c))
	c.Status.Devices = slices.DeleteFunc(c.Status.Devices, func(d resourcev1.AllocatedDeviceStatus) bool { return freed.Has(reportedID(d)) })
}

func visitGatedClaimStatus(c *resourceClaim, found gated.Found) {
	if allocation := c.Status.Allocation; allocation != nil && !level.AtLeast(35) {
		gated.Pointer(found, "DRADeviceBindingConditions", &allocation.AllocationTimestamp)
	}
	results := allocationResults(c)
	for i := range results {
		r := &results[i]
		gated.List(found, "DRADeviceBindingConditions", &r.BindingConditions)
		gated.List(found, "DRADeviceBindingConditions", &r.BindingFailureConditions)
		gated.Pointer(found, "DRAConsumableCapacity", &r.ShareID)
		gated.Map(found, "DRAConsumableCapacity", &r.ConsumedCapacity)
		gated.List(found, "DRAOptionalNodeOperations", &r.SkipNodeOperations)
	}
	for i := range c.Status.Devices {
		gated.Pointer(found, "DRAConsumableCapacity", &c.Status.Devices[i].ShareID)
	}
}

var shareIDFormat = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`) })

func isShareID(id string) []string {
	if shareIDFormat().MatchString(id) {
		return nil
	}
	return []string{"must be a lowercase UUID in 8-4-4-4-12 format"}
}

func validateResourceClaimStatus(e *kind.Errors, c, old *resourceClaim) {
	checkReservations(e, c, old)
	allocated, seen := allocatedDevices(c), sets.New[deviceID]()
	checkEach(e, statusPath.Child("devices"), c.Status.Devices, math.MaxInt, func(at *field.Path, d resourcev1.AllocatedDeviceStatus) {
		id := reportedID(d)
		checkDeviceID(e, at, id)
		checkOptional(e, at.Child("shareID"), d.ShareID, isShareID)
		if !allocated.Has(id) {
			e.Invalid(at, id, "must be an allocated device in the claim")
		}
		checkUnique(e, keyPath(at, "deviceID"), id, seen)
		checkDeviceStatus(e, at, d)
	})
	switch at, allocation := statusPath.Child("allocation"), c.Status.Allocation; {
	case allocation == nil:
	case old.Status.Allocation != nil:
		if !same(allocation, old.Status.Allocation) {
			e.Invalid(at, allocation, level.Since(37, "field cannot be modified once set", "field is immutable"))
		}
	default:
		checkAllocation(e, at, allocation, requestNames(c.Spec.Devices))
	}
}

func checkReservations(e *kind.Errors, c, old *resourceClaim) {
	list, uids := statusPath.Child("reservedFor"), sets.New[types.UID]()
	checkEach(e, list, c.Status.ReservedFor, resourcev1.ResourceClaimReservedForMaxSize, func(at *field.Path, ref resourcev1.ResourceClaimConsumerReference) {
		requireText(e, at.Child("resource"), ref.Resource)
		requireText(e, at.Child("name"), ref.Name)
		requireText(e, at.Child("uid"), ref.UID)
		checkUnique(e, keyPath(at, "uid"), ref.UID, uids)
	})
	switch {
	case len(c.Status.ReservedFor) == 0:
	case c.Status.Allocation == nil:
		e.Forbidden(list, "may not be specified when `allocated` is not set")
	case c.DeletionTimestamp != nil && !sets.New(old.Status.ReservedFor...).HasAll(c.Status.ReservedFor...):
		e.Forbidden(list, "new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set")
	}
}

func checkDeviceID(e *kind.Errors, at *field.Path, id deviceID) {
	podspec.CSIDriverName(e, at.Child("driver"), id.Driver)
	checkPoolName(e, at.Child("pool"), id.Pool)
	checkFormat(e, at.Child("device"), id.Device, validation.IsDNS1123Label)
}

func checkAllocation(e *kind.Errors, at *field.Path, allocation *resourcev1.AllocationResult, requests sets.Set[string]) {
	devices := allocation.Devices
	checkEach(e, at.Child("devices", "results"), devices.Results, resourcev1.AllocationResultsMaxSize, func(at *field.Path, r resourcev1.DeviceRequestAllocationResult) {
		checkRequestRef(e, at.Child("request"), r.Request, requests)
		checkDeviceID(e, at, allocatedID(r))
		checkOptional(e, at.Child("shareID"), r.ShareID, isShareID)
		checkBindingConditions(e, at, r.BindingConditions, r.BindingFailureConditions)
		if level.AtLeast(37) {
			checkDeviceTolerations(e, at, r.Tolerations)
		}
	})
	// Both the class and the claim contribute configuration.
	checkEach(e, at.Child("devices", "config"), devices.Config, 2*resourcev1.DeviceConfigMaxSize, func(at *field.Path, c resourcev1.DeviceAllocationConfiguration) {
		requireOneOf(e, at.Child("source"), c.Source, resourcev1.AllocationConfigSourceClaim, resourcev1.AllocationConfigSourceClass)
		checkRequestRefs(e, at.Child("requests"), c.Requests, requests)
		checkDeviceConfig(e, at, c.DeviceConfiguration)
	})
	if allocation.NodeSelector != nil {
		podspec.NodeSelector(e, at.Child("nodeSelector"), allocation.NodeSelector)
	}
}

func checkDeviceStatus(e *kind.Errors, at *field.Path, d resourcev1.AllocatedDeviceStatus) {
	checkCount(e, at.Child("conditions"), len(d.Conditions), resourcev1.AllocatedDeviceStatusMaxConditions)
	checkConditions(e, at.Child("conditions"), d.Conditions)
	if d.Data != nil && len(d.Data.Raw) > 0 {
		checkOpaque(e, at.Child("data"), *d.Data)
	}
	network := d.NetworkData
	if network == nil {
		return
	}
	at = at.Child("networkData")
	checkLength(e, at.Child("interfaceName"), network.InterfaceName, resourcev1.NetworkDeviceDataInterfaceNameMaxLength)
	checkLength(e, at.Child("hardwareAddress"), network.HardwareAddress, resourcev1.NetworkDeviceDataHardwareAddressMaxLength)
	seen := sets.New[string]()
	checkEach(e, at.Child("ips"), network.IPs, resourcev1.NetworkDeviceDataMaxIPs, func(at *field.Path, address string) {
		e.Add(validation.IsValidInterfaceAddress(at, address)...)
		checkUnique(e, at, address, seen)
	})
}
