package quota

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// What Services claim of the nodes, volume claims of storage, and resource claims of devices.

const storageClassInfix = ".storageclass.storage.k8s.io/"

func tracksServices(name corev1.ResourceName) bool {
	return name == corev1.ResourceServicesNodePorts || name == corev1.ResourceServicesLoadBalancers
}

func serviceUsage(obj runtime.Object) corev1.ResourceList {
	spec := &obj.(*corev1.Service).Spec
	var nodePorts, balancers int
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		balancers = 1
	}
	allocates := spec.Type == corev1.ServiceTypeNodePort || balancers == 1 && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)
	for _, port := range spec.Ports {
		if allocates || balancers == 1 && port.NodePort != 0 {
			nodePorts++
		}
	}
	return corev1.ResourceList{corev1.ResourceServicesNodePorts: number(nodePorts), corev1.ResourceServicesLoadBalancers: number(balancers)}
}

func tracksVolumeClaims(name corev1.ResourceName) bool {
	if _, ofClass, ok := strings.Cut(string(name), storageClassInfix); ok {
		name = corev1.ResourceName(ofClass)
	}
	return name == corev1.ResourcePersistentVolumeClaims || name == corev1.ResourceRequestsStorage
}

func volumeClaimUsage(obj runtime.Object) corev1.ResourceList {
	claim := obj.(*corev1.PersistentVolumeClaim)
	// A request that is lowered after a failed expansion frees nothing that has been allocated.
	storage := quota.Max(claim.Spec.Resources.Requests, claim.Status.AllocatedResources)[corev1.ResourceStorage]
	storage.RoundUp(0)
	used := corev1.ResourceList{corev1.ResourcePersistentVolumeClaims: number(1), corev1.ResourceRequestsStorage: storage}
	if class := volume.GetPersistentVolumeClaimClass(claim); class != "" {
		prefix := corev1.ResourceName(class + storageClassInfix)
		used[prefix+corev1.ResourcePersistentVolumeClaims], used[prefix+corev1.ResourceRequestsStorage] = number(1), storage
	}
	return used
}

func rechecksVolumeClaim(a admission.Attributes) bool {
	return isWhole(a) || a.GetSubresource() == "status"
}

func volumeClaimInScope(obj runtime.Object, s scope) bool {
	claim := obj.(*corev1.PersistentVolumeClaim)
	classes := slices.DeleteFunc([]string{
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}, func(class string) bool { return class == "" })
	if len(classes) == 0 {
		classes = []string{""}
	}
	return s.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass &&
		slices.ContainsFunc(classes, func(class string) bool { return selects(s, class) })
}

func tracksDevices(name corev1.ResourceName) bool {
	requested, isRequest := strings.CutPrefix(string(name), requestsPrefix)
	return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass) || isRequest && isExtended(requested) && level.Enabled("DRAExtendedResource")
}

// deviceUsage assumes the worst of what only the scheduler will decide.
func deviceUsage(obj runtime.Object) corev1.ResourceList {
	devices := func(class string, mode resourcev1.DeviceAllocationMode, count int64) corev1.ResourceList {
		if mode == resourcev1.DeviceAllocationModeAll {
			count = resourcev1.AllocationResultsMaxSize
		}
		return corev1.ResourceList{corev1.ResourceName(class + corev1.ResourceClaimsPerClass): number(int(count))}
	}
	used := corev1.ResourceList{}
	for _, request := range obj.(*resourcev1.ResourceClaim).Spec.Devices.Requests {
		var worst corev1.ResourceList
		if exact := request.Exactly; exact != nil {
			worst = devices(exact.DeviceClassName, exact.AllocationMode, exact.Count)
		}
		for _, choice := range request.FirstAvailable {
			worst = quota.Max(worst, devices(choice.DeviceClassName, choice.AllocationMode, choice.Count))
		}
		used = quota.Add(used, worst)
	}
	return used
}
