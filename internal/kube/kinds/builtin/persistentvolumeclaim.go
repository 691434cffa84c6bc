package builtin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type volumeClaim = corev1.PersistentVolumeClaim

func persistentVolumeClaims() *kind.Resource {
	spec, status := doc[corev1.PersistentVolumeClaimSpec], doc[corev1.PersistentVolumeClaimStatus]
	ifBound := func(cell func(corev1.PersistentVolumeClaimStatus) string) func(*volumeClaim) string {
		return func(c *volumeClaim) string {
			if c.Spec.VolumeName == "" {
				return ""
			}
			return cell(c.Status)
		}
	}
	return kind.Single(kind.Spec[*volumeClaim]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "persistentvolumeclaims", Short: []string{"pvc"}, Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default: func(c *volumeClaim) {
			podspec.DefaultClaimSpec(&c.Spec)
			kind.FillZero(&c.Status.Phase, corev1.ClaimPending)
			podspec.RoundUp(c.Status.Capacity)
			podspec.RoundUp(c.Status.AllocatedResources)
		},
		Rules: kind.Rules[*volumeClaim]{Prepare: prepareVolumeClaim, Validate: validateVolumeClaim, Warn: warnVolumeClaim, Ignores: []string{"status"}},
		Table: kind.Columns(
			kind.Name[*volumeClaim](),
			kind.Text("Status", func(c *volumeClaim) string { return phaseOrTerminating(c, c.Status.Phase) }).About(status("phase")),
			kind.Text("Volume", func(c *volumeClaim) string { return c.Spec.VolumeName }).About(spec("volumeName")),
			kind.Text("Capacity", ifBound(func(s corev1.PersistentVolumeClaimStatus) string { return s.Capacity.Storage().String() })).About(status("capacity")),
			kind.Text("Access Modes", ifBound(func(s corev1.PersistentVolumeClaimStatus) string { return accessModesText(s.AccessModes) })).About(status("accessModes")),
			kind.Text("StorageClass", func(c *volumeClaim) string { return storageClassOf(c, ptr.Deref(c.Spec.StorageClassName, "")) }).About("StorageClass of the pvc"),
			kind.Text("VolumeAttributesClass", func(c *volumeClaim) string { return ptr.Deref(c.Spec.VolumeAttributesClassName, "<unset>") }).
				About("VolumeAttributesClass of the pvc"),
			kind.Age[*volumeClaim](),
			kind.Text("VolumeMode", func(c *volumeClaim) string { return string(*c.Spec.VolumeMode) }).Wide().About(spec("volumeMode")),
		),
		Subresources: []kind.Subresource{kind.View("status", kind.Rules[*volumeClaim]{
			Prepare: prepareVolumeClaimStatus, Validate: validateVolumeClaimStatus, Ignores: []string{"spec"},
		})},
	})
}

func prepareVolumeClaim(r *kind.Request, c, old *volumeClaim) {
	keepStatus(r, c, old)
	kind.FillZero(&c.Status.Phase, corev1.ClaimPending)
	spec := &c.Spec
	if isRemote(spec.DataSourceRef) && (old == nil || old.Spec.DataSourceRef == nil) {
		spec.DataSourceRef = nil // CrossNamespaceVolumeDataSource is off.
	}
	// dataSource alone has always ignored what it doesn't know.
	hadSource := old != nil && (old.Spec.DataSource != nil || old.Spec.DataSourceRef != nil)
	if spec.DataSourceRef == nil && !hadSource && !isClaimOrSnapshot(spec.DataSource) {
		spec.DataSource = nil
	}
	mirrorDataSource(spec)
}

func isRemote(ref *corev1.TypedObjectReference) bool {
	return ref != nil && ptr.Deref(ref.Namespace, "") != ""
}

func isClaimOrSnapshot(source *corev1.TypedLocalObjectReference) bool {
	if source == nil {
		return false
	}
	group := ptr.Deref(source.APIGroup, "")
	return source.Kind == "PersistentVolumeClaim" && group == "" || source.Kind == "VolumeSnapshot" && group == "snapshot.storage.k8s.io"
}

// mirrorDataSource fills in dataSource from dataSourceRef, or the reverse.
func mirrorDataSource(spec *corev1.PersistentVolumeClaimSpec) {
	if source := spec.DataSource; source != nil {
		kind.Fill(&spec.DataSourceRef, corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name})
	} else if ref := spec.DataSourceRef; ref != nil && !isRemote(ref) {
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
}

func validateVolumeClaim(e *kind.Errors, c, old *volumeClaim) {
	if old == nil || !same(&c.Spec, &old.Spec) { // A stored claim may be older than some of the rules.
		podspec.ClaimSpec(e, specPath, &c.Spec)
	}
	if old == nil {
		return
	}
	e.List = slices.DeleteFunc(e.List, func(err *field.Error) bool { return strings.HasSuffix(err.Field, ".apiGroup") })
	// allowed is the old spec with every change that an update may make.
	allowed := old.Spec.DeepCopy()
	mirrorDataSource(allowed)
	kind.FillZero(&allowed.VolumeName, c.Spec.VolumeName)

	annotated, wasAnnotated := old.Annotations[corev1.BetaStorageClassAnnotation]
	namesClass := allowed.StorageClassName == nil && c.Spec.StorageClassName != nil && (!wasAnnotated || *c.Spec.StorageClassName == annotated)
	if namesClass {
		allowed.StorageClassName = c.Spec.StorageClassName
	}
	if !namesClass || metav1.HasAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation) {
		e.Immutable(metadataPath.Child("annotations", corev1.BetaStorageClassAnnotation), c.Annotations[corev1.BetaStorageClassAnnotation], annotated)
	}
	size, oldSize := c.Spec.Resources.Requests.Storage(), old.Spec.Resources.Requests.Storage()
	if c.Status.Phase == corev1.ClaimBound {
		allowed.VolumeAttributesClassName = c.Spec.VolumeAttributesClassName
		allowed.Resources.Requests = overlaid(allowed.Resources.Requests, corev1.ResourceList{corev1.ResourceStorage: *size})
		if _, sized := c.Spec.Resources.Requests[corev1.ResourceStorage]; !sized && c.Spec.Resources.Requests != nil {
			delete(allowed.Resources.Requests, corev1.ResourceStorage)
		}
	}
	if !same(&c.Spec, allowed) {
		e.Forbidden(specPath, "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims\n"+diff.Diff(allowed, &c.Spec))
	}
	if size.Cmp(*oldSize) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		e.Forbidden(specPath.Child("resources", "requests", "storage"), "field can not be less than status.capacity")
	}
	e.Immutable(field.NewPath("volumeMode"), c.Spec.VolumeMode, old.Spec.VolumeMode)
	if name := c.Spec.VolumeAttributesClassName; old.Status.CurrentVolumeAttributesClassName != nil && !same(name, old.Spec.VolumeAttributesClassName) {
		if at := specPath.Child("volumeAttributesClassName"); name == nil {
			e.Forbidden(at, "update to nil is forbidden when status.currentVolumeAttributesClassName is not nil")
		} else if *name == "" {
			e.Forbidden(at, "update to empty string is forbidden when status.currentVolumeAttributesClassName is not nil")
		}
	}
}

func prepareVolumeClaimStatus(r *kind.Request, c, old *volumeClaim) {
	keepSpec(r, c, old)
	gated.Drop(func(c *volumeClaim, found gated.Found) {
		gated.Pointer(found, "CSIVolumeHealth", &c.Status.HealthStatus)
	}, c, old)
}

func validateVolumeClaimStatus(e *kind.Errors, c, _ *volumeClaim) {
	for name, quantity := range c.Status.Capacity {
		checkVolumeSize(e, statusPath.Child("capacity").Key(string(name)), quantity)
	}
	for name, quantity := range c.Status.AllocatedResources {
		if at := statusPath.Child("allocatedResources"); checkVolumeResource(e, at, name) {
			checkVolumeSize(e, at.Key(string(name)), quantity)
		}
	}
	for name, state := range c.Status.AllocatedResourceStatuses {
		at := statusPath.Child("allocatedResourceStatuses")
		checkVolumeResource(e, at, name)
		kind.OneOf(e, at, state,
			corev1.PersistentVolumeClaimControllerResizeInProgress, corev1.PersistentVolumeClaimControllerResizeInfeasible,
			corev1.PersistentVolumeClaimNodeResizeInProgress, corev1.PersistentVolumeClaimNodeResizeInfeasible, corev1.PersistentVolumeClaimNodeResizePending)
	}
}

func checkVolumeSize(e *kind.Errors, at *field.Path, size resource.Quantity) {
	if size.Sign() < 0 {
		e.Invalid(at, size.Value(), "must be a valid resource quantity")
	}
}

func checkVolumeResource(e *kind.Errors, at *field.Path, name corev1.ResourceName) (valid bool) {
	before := len(e.List)
	checkFormat(e, at, name, content.IsLabelKey)
	if len(e.List) == before && podspec.IsNative(name) {
		kind.OneOf(e, at, name, corev1.ResourceStorage)
	}
	return len(e.List) == before
}

func warnVolumeClaim(c, _ *volumeClaim) []string {
	return append(warnClassAnnotation(c), podspec.ClaimSpecWarnings(specPath, &c.Spec)...)
}

func warnClassAnnotation(obj kind.Object) []string {
	if _, ok := obj.GetAnnotations()[corev1.BetaStorageClassAnnotation]; !ok {
		return nil
	}
	return []string{fmt.Sprintf(`metadata.annotations[%s]: deprecated since v1.8; use "storageClassName" attribute instead`, corev1.BetaStorageClassAnnotation)}
}

// storageClassOf prefers the annotation that came before the field.
func storageClassOf(obj kind.Object, named string) string {
	if class, ok := obj.GetAnnotations()[corev1.BetaStorageClassAnnotation]; ok {
		return class
	}
	return named
}

func phaseOrTerminating[S ~string](obj kind.Object, phase S) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return string(phase)
}

func accessModesText(modes []corev1.PersistentVolumeAccessMode) string {
	short := []string{"RWO", "ROX", "RWX", "RWOP"}
	var held []string
	for i, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			held = append(held, short[i])
		}
	}
	return strings.Join(held, ",")
}
