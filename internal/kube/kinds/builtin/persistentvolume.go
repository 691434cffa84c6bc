package builtin

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type persistentVolume = corev1.PersistentVolume

func persistentVolumes() *kind.Resource {
	type pv = *persistentVolume
	spec, status := doc[corev1.PersistentVolumeSpec], doc[corev1.PersistentVolumeStatus]
	return kind.Single(kind.Spec[pv]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "persistentvolumes", Short: []string{"pv"}},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default: func(v pv) {
			defaultPersistentVolumeSpec(&v.Spec)
			kind.FillZero(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
			kind.Fill(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
			kind.FillZero(&v.Status.Phase, corev1.VolumePending)
		},
		Rules: kind.Rules[pv]{Prepare: preparePersistentVolume, Validate: validatePersistentVolume, Warn: warnPersistentVolume, Ignores: []string{"status"}},
		Table: kind.Columns(
			kind.Name[pv](),
			kind.Text("Capacity", func(v pv) string { return v.Spec.Capacity.Storage().String() }).About(spec("capacity")),
			kind.Text("Access Modes", func(v pv) string { return accessModesText(v.Spec.AccessModes) }).About(spec("accessModes")),
			kind.Text("Reclaim Policy", func(v pv) string { return string(v.Spec.PersistentVolumeReclaimPolicy) }).About(spec("persistentVolumeReclaimPolicy")),
			kind.Text("Status", func(v pv) string { return phaseOrTerminating(v, v.Status.Phase) }).About(status("phase")),
			kind.Text("Claim", boundClaimText).About(spec("claimRef")),
			kind.Text("StorageClass", func(v pv) string { return storageClassOf(v, v.Spec.StorageClassName) }).About("StorageClass of the pv"),
			kind.Text("VolumeAttributesClass", func(v pv) string { return ptr.Deref(v.Spec.VolumeAttributesClassName, "<unset>") }).About("VolumeAttributesClass of the pv"),
			kind.Text("Reason", func(v pv) string { return v.Status.Reason }).About(status("reason")),
			kind.Age[pv](),
			kind.Text("VolumeMode", func(v pv) string { return string(*v.Spec.VolumeMode) }).Wide().About(spec("volumeMode")),
		),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[pv]{Prepare: preparePersistentVolumeStatus, Ignores: []string{"spec"}})},
	})
}

func boundClaimText(v *persistentVolume) string {
	if claim := v.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name
	}
	return ""
}

func preparePersistentVolume(_ *kind.Request, v, old *persistentVolume) {
	if old != nil {
		v.Status = old.Status
		return
	}
	v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: new(metav1.Now().Rfc3339Copy())}
}

func preparePersistentVolumeStatus(_ *kind.Request, v, old *persistentVolume) {
	v.Spec = old.Spec
	since, oldSince := &v.Status.LastPhaseTransitionTime, old.Status.LastPhaseTransitionTime
	switch moved := v.Status.Phase != old.Status.Phase; {
	case moved && (*since == nil || (*since).Equal(oldSince)):
		*since = new(metav1.Now().Rfc3339Copy())
	case *since == nil:
		*since = oldSince
	}
}

func validatePersistentVolume(e *kind.Errors, v, old *persistentVolume) {
	spec := &v.Spec
	checkVolumeAccessModes(e, specPath, spec.AccessModes)
	at := specPath.Child("capacity")
	if len(spec.Capacity) == 0 {
		e.Required(at, "")
	}
	if _, ok := spec.Capacity[corev1.ResourceStorage]; !ok || len(spec.Capacity) > 1 {
		e.Add(field.NotSupported(at, spec.Capacity, []corev1.ResourceName{corev1.ResourceStorage}))
	}
	for name, quantity := range spec.Capacity {
		checkVolumeSize(e, at.Key(string(name)), quantity)
		if quantity.Sign() <= 0 {
			e.Invalid(at.Key(string(name)), quantity.String(), "must be greater than zero")
		}
	}
	at = specPath.Child("persistentVolumeReclaimPolicy")
	kind.OneOf(e, at, spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain)
	if spec.HostPath != nil && path.Clean(spec.HostPath.Path) == "/" && spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		e.Forbidden(at, "may not be 'recycle' for a hostPath mount of '/'")
	}
	switch at, affinity := specPath.Child("nodeAffinity"), spec.NodeAffinity; {
	case affinity == nil:
	case affinity.Required == nil:
		e.Required(at.Child("required"), "must specify required node constraints")
	default:
		podspec.NodeSelector(e, at.Child("required"), affinity.Required)
	}
	checkPersistentSource(e, specPath, v.Name, spec)
	if metav1.HasAnnotation(v.ObjectMeta, corev1.MountOptionAnnotation) && !takesMountAnnotation(spec) {
		e.Forbidden(metadataPath.Child("annotations", corev1.MountOptionAnnotation), "may not specify mount options for this volume type")
	}
	checkIfSet(e, specPath.Child("storageClassName"), spec.StorageClassName, validation.IsDNS1123Subdomain)
	kind.OneOf(e, specPath.Child("volumeMode"), *spec.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	if at, class := specPath.Child("volumeAttributesClassName"), spec.VolumeAttributesClassName; class != nil {
		if *class == "" {
			e.Required(at, "an empty string is disallowed")
		}
		checkIfSet(e, at, *class, validation.IsDNS1123Subdomain)
		if spec.CSI == nil {
			e.Required(specPath.Child("csi"), "has to be specified when using volumeAttributesClassName")
		}
	}
	if old != nil {
		validatePersistentVolumeUpdate(e, spec, &old.Spec)
	}
}

func checkVolumeAccessModes(e *kind.Errors, spec *field.Path, modes []corev1.PersistentVolumeAccessMode) {
	at := spec.Child("accessModes")
	if len(modes) == 0 {
		e.Required(at, "")
	}
	shared := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce}
	for _, mode := range modes {
		kind.OneOf(e, at, mode, append(shared, corev1.ReadWriteOncePod)...)
	}
	if slices.Contains(modes, corev1.ReadWriteOncePod) && sets.New(modes...).HasAny(shared...) {
		e.Forbidden(at, "may not use ReadWriteOncePod with other access modes")
	}
}

func validatePersistentVolumeUpdate(e *kind.Errors, spec, old *corev1.PersistentVolumeSpec) {
	allowed := old.PersistentVolumeSource.DeepCopy()
	if allowed.CSI != nil && allowed.CSI.ControllerExpandSecretRef == nil && spec.CSI != nil {
		allowed.CSI.ControllerExpandSecretRef = spec.CSI.ControllerExpandSecretRef
	}
	if !same(&spec.PersistentVolumeSource, allowed) {
		e.Forbidden(specPath.Child("persistentvolumesource"), "spec.persistentvolumesource is immutable after creation\n"+diff.Diff(allowed, &spec.PersistentVolumeSource))
	}
	e.Immutable(field.NewPath("volumeMode"), spec.VolumeMode, old.VolumeMode)
	if old.NodeAffinity != nil && !same(spec.NodeAffinity, withStableLabels(old.NodeAffinity, spec.NodeAffinity)) {
		e.Invalid(field.NewPath("nodeAffinity"), spec.NodeAffinity, "field is immutable, except for updating from beta label to GA")
	}
	if old.VolumeAttributesClassName != nil && spec.VolumeAttributesClassName == nil {
		e.Forbidden(specPath.Child("volumeAttributesClassName"), "update from non-nil value to nil is forbidden")
	}
}

// withStableLabels returns old with each beta label replaced by its successor, where next has done so.
func withStableLabels(old, next *corev1.VolumeNodeAffinity) *corev1.VolumeNodeAffinity {
	if old.Required == nil || next == nil || next.Required == nil {
		return old
	}
	successors := map[string]string{
		corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
		corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
		corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
		"beta.kubernetes.io/arch":           corev1.LabelArchStable,
		"beta.kubernetes.io/os":             corev1.LabelOSStable,
	}
	old = old.DeepCopy()
	terms, nextTerms := old.Required.NodeSelectorTerms, next.Required.NodeSelectorTerms
	for i := range min(len(terms), len(nextTerms)) {
		was, now := terms[i].MatchExpressions, nextTerms[i].MatchExpressions
		for j := range min(len(was), len(now)) {
			if successor := successors[was[j].Key]; successor == now[j].Key {
				was[j].Key = successor
			}
		}
	}
	return old
}

func warnPersistentVolume(v, _ *persistentVolume) []string {
	spec, warnings := &v.Spec, warnClassAnnotation(v)
	warn := func(holds bool, text string) {
		if holds {
			warnings = append(warnings, text)
		}
	}
	warn(metav1.HasAnnotation(v.ObjectMeta, corev1.MountOptionAnnotation),
		fmt.Sprintf(`metadata.annotations[%s]: deprecated since v1.31; use "mountOptions" attribute instead`, corev1.MountOptionAnnotation))
	warn(spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle,
		"spec.persistentVolumeReclaimPolicy: The Recycle reclaim policy is deprecated. Instead, the recommended approach is to use dynamic provisioning.")
	if spec.NodeAffinity != nil {
		warnings = append(warnings, warnNodeSelector(specPath.Child("nodeAffinity", "required"), spec.NodeAffinity.Required)...)
	}
	warn(spec.CephFS != nil, "spec.cephfs: deprecated in v1.28, non-functional in v1.31+")
	warn(spec.PhotonPersistentDisk != nil, "spec.photonPersistentDisk: deprecated in v1.11, non-functional in v1.16+")
	warn(spec.ScaleIO != nil, "spec.scaleIO: deprecated in v1.16, non-functional in v1.22+")
	warn(spec.StorageOS != nil, "spec.storageOS: deprecated in v1.22, non-functional in v1.25+")
	warn(spec.Glusterfs != nil, "spec.glusterfs: deprecated in v1.25, non-functional in v1.26+")
	warn(spec.RBD != nil, "spec.rbd: deprecated in v1.28, non-functional in v1.31+")
	return warnings
}

func warnNodeSelector(at *field.Path, selector *corev1.NodeSelector) (warnings []string) {
	for i, term := range ptr.Deref(selector, corev1.NodeSelector{}).NodeSelectorTerms {
		for j, requirement := range term.MatchExpressions {
			at := at.Child("nodeSelectorTerms").Index(i).Child("matchExpressions").Index(j).Child("key")
			if advice := podspec.DeprecatedNodeLabel(requirement.Key); advice != "" {
				warnings = append(warnings, fmt.Sprintf("%s: %s is %s", at, requirement.Key, advice))
			}
		}
	}
	return warnings
}
