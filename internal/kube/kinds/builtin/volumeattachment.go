package builtin

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type volumeAttachment = storagev1.VolumeAttachment

func volumeAttachments() *kind.Resource {
	type va = *volumeAttachment
	attacher := kind.Text("Attacher", func(a va) string { return a.Spec.Attacher }).About(doc[storagev1.VolumeAttachmentSpec]("attacher"))
	attacher.Format = "name"
	return kind.Single(kind.Spec[va]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "volumeattachments"},
		Traits:       kind.Traits{ReturnDeleted: true, RequireResourceVersion: true},
		Default: func(a va) {
			if inline := a.Spec.Source.InlineVolumeSpec; inline != nil {
				defaultPersistentVolumeSpec(inline)
			}
		},
		Rules: rulesWithStatus(validateVolumeAttachment, nil),
		Table: kind.Columns(
			kind.Name[va](),
			attacher,
			kind.Text("PV", func(a va) string { return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") }).About(doc[storagev1.VolumeAttachmentSource]("persistentVolumeName")),
			kind.Text("Node", func(a va) string { return a.Spec.NodeName }).About(doc[storagev1.VolumeAttachmentSpec]("nodeName")),
			kind.Bool("Attached", func(a va) bool { return a.Status.Attached }).About(doc[storagev1.VolumeAttachmentStatus]("attached")),
			kind.Age[va](),
		),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[va]{
			Prepare: prepareAttachmentStatus, Validate: validateAttachmentStatus, Ignores: []string{"metadata", "spec"},
		})},
	})
}

func validateVolumeAttachment(e *kind.Errors, a, old *volumeAttachment) {
	requireText(e, specPath.Child("attacher"), a.Spec.Attacher)
	checkFormat(e, specPath.Child("nodeName"), a.Spec.NodeName, validation.IsDNS1123Subdomain)
	at, name, inline := specPath.Child("source"), a.Spec.Source.PersistentVolumeName, a.Spec.Source.InlineVolumeSpec
	const exactlyOne = "must specify exactly one of inlineVolumeSpec and persistentVolumeName"
	switch {
	case name == nil && inline == nil:
		e.Required(at, exactlyOne)
	case name != nil && inline != nil:
		e.Forbidden(at, exactlyOne)
	case inline != nil:
		checkInlineVolume(e, at.Child("inlineVolumeSpec"), inline)
	case *name == "":
		e.Required(at.Child("persistentVolumeName"), "must specify non empty persistentVolumeName")
	}
	if old == nil || level.AtLeast(36) {
		podspec.CSIDriverName(e, specPath.Child("attacher"), a.Spec.Attacher)
		checkOptional(e, at.Child("persistentVolumeName"), name, validation.IsDNS1123Subdomain)
	}
	if old != nil {
		e.Immutable(specPath, a.Spec, old.Spec)
	}
}

// checkInlineVolume checks a Pod's own volume, which has been translated for a CSI driver.
func checkInlineVolume(e *kind.Errors, at *field.Path, spec *corev1.PersistentVolumeSpec) {
	const context = " in the context of inline volumes"
	forbid := func(name string, holds bool, detail string) {
		if holds {
			e.Forbidden(at.Child(name), detail+context)
		}
	}
	forbid("claimRef", spec.ClaimRef != nil, "may not be specified")
	forbid("capacity", len(spec.Capacity) > 0, "may not be specified")
	forbid("nodeAffinity", spec.NodeAffinity != nil, "may not be specified")
	forbid("storageClassName", spec.StorageClassName != "", "may not be specified")
	forbid("persistentVolumeReclaimPolicy", spec.PersistentVolumeReclaimPolicy != "" && spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain, "may only be Retain")
	forbid("volumeMode", ptr.Deref(spec.VolumeMode, corev1.PersistentVolumeFilesystem) != corev1.PersistentVolumeFilesystem, "may not specify volumeMode other than Filesystem")
	if spec.CSI == nil {
		e.Required(at.Child("csi"), "has to be specified"+context)
	}
	checkVolumeAccessModes(e, at, spec.AccessModes)
	checkPersistentSource(e, at, "", spec)
}

func prepareAttachmentStatus(r *kind.Request, a, old *volumeAttachment) {
	keepSpecAndMetadata(r, a, old)
	gated.Drop(visitErrorCodes, a, old)
}

func visitErrorCodes(a *volumeAttachment, found gated.Found) {
	for _, failure := range []*storagev1.VolumeError{a.Status.AttachError, a.Status.DetachError} {
		if failure != nil {
			gated.Pointer(found, "MutableCSINodeAllocatableCount", &failure.ErrorCode)
		}
	}
}

func validateAttachmentStatus(e *kind.Errors, a, _ *volumeAttachment) {
	const maxMetadataBytes = 256 << 10
	checkMapSize(e, statusPath.Child("attachmentMetadata"), a.Status.AttachmentMetadata, maxMetadataBytes)
	checkVolumeError(e, statusPath.Child("attachError"), a.Status.AttachError)
	checkVolumeError(e, statusPath.Child("detachError"), a.Status.DetachError)
}

func checkVolumeError(e *kind.Errors, at *field.Path, failure *storagev1.VolumeError) {
	const maxMessageBytes = 1024
	if failure == nil {
		return
	}
	checkLength(e, at.Child("message"), failure.Message, maxMessageBytes)
	if code := ptr.Deref(failure.ErrorCode, 0); code < 0 {
		e.Invalid(at.Child("errorCode"), code, validation.InclusiveRangeError(0, math.MaxInt32))
	}
}
