package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// mounts checks how a container uses the Pod's volumes: as directories, or as block devices, but not as both.
func (c *checker) mounts(at *field.Path, container *corev1.Container) {
	deviceNames, devicePaths := seen[string]{}, seen[string]{}
	for _, device := range container.VolumeDevices {
		deviceNames[device.Name], devicePaths[device.DevicePath] = true, true
	}
	mountNames, mountPaths := seen[string]{}, seen[string]{}
	list := at.Child("volumeMounts")
	for i := range container.VolumeMounts {
		at, mount := list.Index(i), &container.VolumeMounts[i]
		mountNames[mount.Name] = true
		present(c.Errors, at, "name", mount.Name)
		if c.volumes[mount.Name] == nil {
			c.Add(field.NotFound(at.Child("name"), mount.Name))
		}
		present(c.Errors, at, "mountPath", mount.MountPath)
		if mountPaths.again(mount.MountPath) {
			c.Invalid(at.Child("mountPath"), mount.MountPath, "must be unique")
		}
		if deviceNames[mount.Name] {
			c.Invalid(at.Child("name"), mount.Name, "must not already exist in volumeDevices")
		}
		if devicePaths[mount.MountPath] {
			c.Invalid(at.Child("mountPath"), mount.MountPath, "must not already exist as a path in volumeDevices")
		}
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			c.Invalid(at.Child("subPathExpr"), mount.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		}
		c.mountOptions(list, mount, container.SecurityContext != nil && isTrue(container.SecurityContext.Privileged))
	}
	if len(container.VolumeDevices) > 0 {
		c.devices(at.Child("volumeDevices"), container.VolumeDevices, mountNames, mountPaths)
	}
}

// mountOptions reports against the list of mounts, with no index, as the reference does.
func (c *checker) mountOptions(list *field.Path, mount *corev1.VolumeMount, privileged bool) {
	optional(c.Errors, list, "subPath", mount.SubPath, descendingPath)
	optional(c.Errors, list, "subPathExpr", mount.SubPathExpr, descendingPath)
	propagation := mount.MountPropagation
	choiceIfSet(c.Errors, list, "mountPropagation", propagation, corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
	if propagation != nil && *propagation == corev1.MountPropagationBidirectional && !privileged {
		c.Forbidden(list.Child("mountPropagation"), "Bidirectional mount propagation is available only to privileged containers")
	}
	recursive := mount.RecursiveReadOnly
	choiceIfSet(c.Errors, list, "recursiveReadOnly", recursive, corev1.RecursiveReadOnlyDisabled, corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible)
	if recursive == nil || *recursive != corev1.RecursiveReadOnlyEnabled && *recursive != corev1.RecursiveReadOnlyIfPossible {
		return
	}
	if !mount.ReadOnly {
		c.Forbidden(list.Child("recursiveReadOnly"), "may only be specified when readOnly is true")
	}
	if propagation != nil && *propagation != corev1.MountPropagationNone {
		c.Forbidden(list.Child("recursiveReadOnly"), "may only be specified when mountPropagation is None or not specified")
	}
}

func (c *checker) devices(list *field.Path, devices []corev1.VolumeDevice, mountNames, mountPaths seen[string]) {
	names, paths := seen[string]{}, seen[string]{}
	for i, device := range devices {
		at := list.Index(i)
		name, path := at.Child("name"), at.Child("devicePath")
		present(c.Errors, at, "name", device.Name)
		if names.again(device.Name) {
			c.Invalid(name, device.Name, "must be unique")
		}
		if volume := c.volumes[device.Name]; volume == nil {
			c.Add(field.NotFound(name, device.Name))
		} else if volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
			c.Invalid(name, device.Name, "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
		}
		present(c.Errors, at, "devicePath", device.DevicePath)
		if len(noBacksteps(device.DevicePath)) > 0 {
			c.Invalid(path, device.DevicePath, "can not contain backsteps ('..')")
		} else if paths.again(device.DevicePath) {
			c.Invalid(path, device.DevicePath, "must be unique")
		}
		if mountNames[device.Name] {
			c.Invalid(name, device.Name, "must not already exist in volumeMounts")
		}
		if mountPaths[device.DevicePath] {
			c.Invalid(path, device.DevicePath, "must not already exist as a path in volumeMounts")
		}
	}
}
