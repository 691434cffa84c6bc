package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// DefaultTemplate fills in what a template leaves out.
func DefaultTemplate(t *corev1.PodTemplateSpec) {
	dropInitContainerAnnotations(t.Annotations)
	defaultSpec(&t.Spec)
}

// DefaultPod fills in what a template gets, and what only a Pod gets.
func DefaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	dropInitContainerAnnotations(pod.Annotations)
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			c := &containers[i]
			fillMissing(&c.Resources.Requests, c.Resources.Limits, func(corev1.ResourceName) bool { return true })
			for j := range c.Ports {
				if spec.HostNetwork {
					kind.FillZero(&c.Ports[j].HostPort, c.Ports[j].ContainerPort)
				}
			}
		}
	}
	if !level.Enabled("PodLevelResourcesFixDefaulting") {
		defaultPodResources(pod)
	}
	kind.Fill(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	defaultSpec(spec)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	defaultStatus(&pod.Status)
}

// dropInitContainerAnnotations removes what very old kubelets would run without validation.
func dropInitContainerAnnotations(annotations map[string]string) {
	delete(annotations, "pod.beta.kubernetes.io/init-containers")
	delete(annotations, "pod.alpha.kubernetes.io/init-containers")
	delete(annotations, "pod.beta.kubernetes.io/init-container-statuses")
	delete(annotations, "pod.alpha.kubernetes.io/init-container-statuses")
}

func defaultSpec(spec *corev1.PodSpec) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	kind.FillZero(&spec.DNSPolicy, corev1.DNSClusterFirst)
	kind.FillZero(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	kind.FillZero(&spec.SchedulerName, corev1.DefaultSchedulerName)
	kind.Fill(&spec.SecurityContext, corev1.PodSecurityContext{})
	kind.Fill(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	for _, c := range allContainers(spec) {
		defaultContainer(c)
	}
	RoundUp(spec.Overhead)
	roundRequirements(spec.Resources)
}

func defaultContainer(c *corev1.Container) {
	if c.ImagePullPolicy == "" {
		c.ImagePullPolicy = pullPolicy(c.Image)
	}
	kind.FillZero(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	kind.FillZero(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		kind.FillZero(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for i := range c.Env {
		if from := c.Env[i].ValueFrom; from != nil {
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				kind.Fill(&from.FileKeyRef.Optional, false)
			}
		}
	}
	roundRequirements(&c.Resources)
	defaultProbe(c.LivenessProbe)
	defaultProbe(c.ReadinessProbe)
	defaultProbe(c.StartupProbe)
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

func defaultProbe(p *corev1.Probe) {
	if p == nil {
		return
	}
	kind.FillZero(&p.TimeoutSeconds, 1)
	kind.FillZero(&p.PeriodSeconds, 10)
	kind.FillZero(&p.SuccessThreshold, 1)
	kind.FillZero(&p.FailureThreshold, 3)
	defaultHTTPGet(p.HTTPGet)
	if p.GRPC != nil {
		kind.Fill(&p.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		kind.FillZero(&get.Path, "/")
		kind.FillZero(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		kind.FillZero(&ref.APIVersion, "v1")
	}
}

func defaultVolume(v *corev1.VolumeSource) {
	const readable int32 = 0o644
	if *v == (corev1.VolumeSource{}) {
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if v.Image != nil && v.Image.PullPolicy == "" && level.Enabled("ImageVolume") {
		v.Image.PullPolicy = pullPolicy(v.Image.Reference)
	}
	if v.HostPath != nil {
		kind.Fill(&v.HostPath.Type, corev1.HostPathUnset)
	}
	if v.Secret != nil {
		kind.Fill(&v.Secret.DefaultMode, readable)
	}
	if v.ConfigMap != nil {
		kind.Fill(&v.ConfigMap.DefaultMode, readable)
	}
	if v.DownwardAPI != nil {
		kind.Fill(&v.DownwardAPI.DefaultMode, readable)
		defaultDownwardFiles(v.DownwardAPI.Items)
	}
	if v.Projected != nil {
		kind.Fill(&v.Projected.DefaultMode, readable)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				defaultDownwardFiles(source.DownwardAPI.Items)
			}
			if source.ServiceAccountToken != nil {
				kind.Fill(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
		}
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		DefaultClaimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if v.ISCSI != nil {
		kind.FillZero(&v.ISCSI.ISCSIInterface, "default")
	}
	if v.RBD != nil {
		kind.FillZero(&v.RBD.RBDPool, "rbd")
		kind.FillZero(&v.RBD.RadosUser, "admin")
		kind.FillZero(&v.RBD.Keyring, "/etc/ceph/keyring")
	}
	if v.ScaleIO != nil {
		kind.FillZero(&v.ScaleIO.StorageMode, "ThinProvisioned")
		kind.FillZero(&v.ScaleIO.FSType, "xfs")
	}
	if v.AzureDisk != nil {
		DefaultAzureDisk(v.AzureDisk)
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for i := range files {
		defaultFieldRef(files[i].FieldRef)
	}
}

// DefaultAzureDisk fills in what an Azure disk leaves out.
func DefaultAzureDisk(disk *corev1.AzureDiskVolumeSource) {
	kind.Fill(&disk.CachingMode, corev1.AzureDataDiskCachingReadWrite)
	kind.Fill(&disk.Kind, corev1.AzureSharedBlobDisk)
	kind.Fill(&disk.FSType, "ext4")
	kind.Fill(&disk.ReadOnly, false)
}

// defaultPodResources derives the Pod's own huge page limits and its requests from its containers.
func defaultPodResources(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if !hasOwnResources(&pod.Spec) {
		return
	}
	var options resourcehelper.PodResourcesOptions
	fillMissing(&own.Limits, resourcehelper.AggregateContainerLimits(pod, options), func(name corev1.ResourceName) bool {
		_, requested := own.Requests[name]
		return IsHugePages(name) && !requested
	})
	if len(own.Limits) > 0 || level.Enabled("PodLevelResourcesFixDefaulting") {
		fillMissing(&own.Requests, resourcehelper.AggregateContainerRequests(pod, options), isCPUOrMemory)
		fillMissing(&own.Requests, own.Limits, isPodLevel)
	}
}

// CompletePodResources derives what the Pod's own resources leave out, once admission has added its containers and their limits.
// Without the gate, less is derived, and with the other defaults.
func CompletePodResources(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if !hasOwnResources(&pod.Spec) || !level.Enabled("PodLevelResourcesFixDefaulting") {
		return
	}
	defaultPodResources(pod)
	// A Pod whose containers all have a limit is limited by their sum, or by its request if that is more.
	limits := resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})
	for name, limit := range limits {
		if request := own.Requests[name]; request.Cmp(limit) > 0 {
			limits[name] = request
		}
	}
	fillMissing(&own.Limits, limits, func(name corev1.ResourceName) bool {
		_, wanted := own.Requests[name]
		for _, c := range allContainers(&pod.Spec) {
			_, limited := c.Resources.Limits[name]
			wanted = wanted && limited
		}
		return wanted && isPodLevel(name)
	})
}

func hasOwnResources(spec *corev1.PodSpec) bool {
	return spec.Resources != nil && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0
}

func fillMissing(list *corev1.ResourceList, from corev1.ResourceList, wanted func(corev1.ResourceName) bool) {
	for name, quantity := range from {
		if _, set := (*list)[name]; set || !wanted(name) {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = quantity.DeepCopy()
	}
}

// RoundUp raises each quantity to a whole thousandth.
func RoundUp(list corev1.ResourceList) {
	for name, quantity := range list {
		if exact := quantity.RoundUp(resource.Milli); !exact {
			list[name] = quantity
		}
	}
}

func roundRequirements(r *corev1.ResourceRequirements) {
	if r != nil {
		RoundUp(r.Limits)
		RoundUp(r.Requests)
	}
}

func defaultStatus(status *corev1.PodStatus) {
	// Where the two disagree podIP wins, for old kubelets write only that.
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
	RoundUp(status.AllocatedResources)
	roundRequirements(status.Resources)
	for c := range allStatuses(status) {
		RoundUp(c.AllocatedResources)
		roundRequirements(c.Resources)
	}
}
