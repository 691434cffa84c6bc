package builtin

import (
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type csiDriver = storagev1.CSIDriver

func csiDrivers() *kind.Resource {
	about := doc[storagev1.CSIDriverSpec]
	return kind.Single(kind.Spec[*csiDriver]{
		GroupVersion: storagev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "csidrivers"},
		Traits:       kind.Traits{ReturnDeleted: true, RequireResourceVersion: true},
		Default:      defaultCSIDriver,
		Rules:        kind.Rules[*csiDriver]{Prepare: prepareCSIDriver, Validate: validateCSIDriver, Warn: warnCSIDriver},
		Table: kind.Columns(
			kind.Name[*csiDriver](),
			kind.Bool("AttachRequired", func(d *csiDriver) bool { return *d.Spec.AttachRequired }).About(about("attachRequired")),
			kind.Bool("PodInfoOnMount", func(d *csiDriver) bool { return *d.Spec.PodInfoOnMount }).About(about("podInfoOnMount")),
			kind.Bool("StorageCapacity", func(d *csiDriver) bool { return *d.Spec.StorageCapacity }).About(about("storageCapacity")),
			kind.Text("TokenRequests", func(d *csiDriver) string {
				if len(d.Spec.TokenRequests) == 0 {
					return "<unset>"
				}
				return strings.Join(mapped(d.Spec.TokenRequests, func(r storagev1.TokenRequest) string { return r.Audience }), ",")
			}).About(about("tokenRequests")),
			kind.Bool("RequiresRepublish", func(d *csiDriver) bool { return *d.Spec.RequiresRepublish }).About(about("requiresRepublish")),
			kind.Text("Modes", func(d *csiDriver) string {
				return strings.Join(mapped(d.Spec.VolumeLifecycleModes, func(m storagev1.VolumeLifecycleMode) string { return string(m) }), ",")
			}).About(about("volumeLifecycleModes")),
			kind.Age[*csiDriver](),
		),
	})
}

func defaultCSIDriver(d *csiDriver) {
	spec := &d.Spec
	kind.Fill(&spec.AttachRequired, true)
	kind.Fill(&spec.PodInfoOnMount, false)
	kind.Fill(&spec.StorageCapacity, false)
	kind.Fill(&spec.RequiresRepublish, false)
	kind.Fill(&spec.SELinuxMount, false)
	if level.Enabled("VolumeLimitScaling") {
		kind.Fill(&spec.PreventPodSchedulingIfMissing, false)
	}
	kind.Fill(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}

// prepareCSIDriver keeps the generation itself, because this kind's starts at 0.
func prepareCSIDriver(_ *kind.Request, d, old *csiDriver) {
	gated.Drop(func(d *csiDriver, found gated.Found) {
		gated.Pointer(found, "MutableCSINodeAllocatableCount", &d.Spec.NodeAllocatableUpdatePeriodSeconds)
		gated.Pointer(found, "CSIServiceAccountTokenSecrets", &d.Spec.ServiceAccountTokenInSecrets)
		gated.Pointer(found, "VolumeLimitScaling", &d.Spec.PreventPodSchedulingIfMissing)
	}, d, old)
	if old != nil && specChanged(d, old) {
		d.Generation = old.Generation + 1
	}
}

func validateCSIDriver(e *kind.Errors, d, old *csiDriver) {
	spec := &d.Spec
	kind.OneOf(e, specPath.Child("fsGroupPolicy"), *spec.FSGroupPolicy,
		storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	for _, mode := range spec.VolumeLifecycleModes {
		kind.OneOf(e, specPath.Child("volumeLifecycleModes"), mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)
	}
	if seconds := spec.NodeAllocatableUpdatePeriodSeconds; seconds != nil && *seconds < 10 {
		e.Invalid(specPath.Child("nodeAllocatableUpdatePeriodSeconds"), *seconds, "must be greater than or equal to 10 seconds")
	}
	if inSecrets := spec.ServiceAccountTokenInSecrets; inSecrets != nil && len(spec.TokenRequests) == 0 {
		e.Invalid(specPath.Child("serviceAccountTokenInSecrets"), *inSecrets, "serviceAccountTokenInSecrets is set but no tokenRequests are specified")
	}
	audiences := sets.New[string]()
	for i, request := range spec.TokenRequests {
		at := specPath.Child("tokenRequests").Index(i)
		checkUnique(e, at.Child("audience"), request.Audience, audiences)
		switch seconds := request.ExpirationSeconds; {
		case seconds == nil:
		case *seconds < 600:
			e.Invalid(at.Child("expirationSeconds"), *seconds, "may not specify a duration less than 10 minutes")
		case *seconds > 1<<32:
			e.Invalid(at.Child("expirationSeconds"), *seconds, "may not specify a duration larger than 2^32 seconds")
		}
	}
	if old != nil {
		e.Immutable(specPath.Child("attachedRequired"), spec.AttachRequired, old.Spec.AttachRequired)
		e.Immutable(specPath.Child("volumeLifecycleModes"), spec.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes)
	}
}

func warnCSIDriver(d, old *csiDriver) []string {
	asksAnew := len(d.Spec.TokenRequests) > 0 && (old == nil || !same(d.Spec.TokenRequests, old.Spec.TokenRequests))
	if !asksAnew || d.Spec.ServiceAccountTokenInSecrets != nil || !level.Enabled("CSIServiceAccountTokenSecrets") {
		return nil
	}
	return []string{"spec.serviceAccountTokenInSecrets is unset; if supported by this CSI driver, set to true to prevent possible logging of tokens in volume attributes"}
}
