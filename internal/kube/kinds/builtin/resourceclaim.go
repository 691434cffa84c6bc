package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/operation"
	"k8s.io/apimachinery/pkg/api/validate"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/gated"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

type (
	resourceClaim         = resourcev1.ResourceClaim
	resourceClaimTemplate = resourcev1.ResourceClaimTemplate
)

func resourceClaims(access *auth.Access) *kind.Resource {
	return kind.Single(kind.Spec[*resourceClaim]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "resourceclaims", Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default: func(c *resourceClaim) {
			defaultDeviceClaim(&c.Spec.Devices)
			for _, result := range allocationResults(c) {
				defaultDeviceTolerations(result.Tolerations)
			}
		},
		Rules: kind.Rules[*resourceClaim]{
			Guard: func(r *kind.Request, c, old *resourceClaim) error {
				return guardAdminAccess(r, c, adminRequest(c.Spec.Devices, old == nil))
			},
			Prepare: func(r *kind.Request, c, old *resourceClaim) {
				keepStatus(r, c, old)
				gated.Drop(func(c *resourceClaim, found gated.Found) { visitGatedClaim(&c.Spec.Devices, found) }, c, old)
			},
			Validate: func(e *kind.Errors, c, old *resourceClaim) {
				if old != nil {
					e.Immutable(specPath, c.Spec, old.Spec)
					if level.AtLeast(35) {
						return
					}
				}
				checkDeviceClaim(e, specPath.Child("devices"), c.Spec.Devices)
			},
			Ignores: []string{"status"},
		},
		Table: kind.Columns(
			kind.Name[*resourceClaim](),
			kind.Text("State", resourceClaimState).About("A summary of the current state (allocated, pending, reserved, etc.)."),
			kind.Age[*resourceClaim](),
		),
		Subresources: []kind.Subresource{kind.WithoutTable(kind.View("status", kind.Rules[*resourceClaim]{
			Guard: claimGuard{access}.status, Prepare: prepareResourceClaimStatus, Validate: validateResourceClaimStatus,
			Ignores: level.Since(35, []string{"metadata", "spec"}, []string{"spec"}),
		}))},
	})
}

func resourceClaimTemplates() *kind.Resource {
	return kind.Single(kind.Spec[*resourceClaimTemplate]{
		GroupVersion: resourcev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "resourceclaimtemplates", Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Default:      func(t *resourceClaimTemplate) { defaultDeviceClaim(&t.Spec.Spec.Devices) },
		Rules: kind.Rules[*resourceClaimTemplate]{
			Guard: func(r *kind.Request, t, old *resourceClaimTemplate) error {
				return guardAdminAccess(r, t, adminRequest(t.Spec.Spec.Devices, old == nil))
			},
			Prepare: func(_ *kind.Request, t, old *resourceClaimTemplate) {
				gated.Drop(func(t *resourceClaimTemplate, found gated.Found) { visitGatedClaim(&t.Spec.Spec.Devices, found) }, t, old)
			},
			Validate: func(e *kind.Errors, t, old *resourceClaimTemplate) {
				if old != nil {
					e.Immutable(specPath, t.Spec, old.Spec)
				}
				podspec.ClaimTemplateMetadata(e, specPath.Child("metadata"), &t.Spec.ObjectMeta)
				checkDeviceClaim(e, specPath.Child("spec", "devices"), t.Spec.Spec.Devices)
			},
		},
		Table: kind.Columns(kind.Name[*resourceClaimTemplate](), kind.Age[*resourceClaimTemplate]()),
	})
}

func resourceClaimState(c *resourceClaim) string {
	var states []string
	if c.DeletionTimestamp != nil {
		states = append(states, "deleted")
	}
	if c.Status.Allocation != nil {
		states = append(states, "allocated")
		if len(c.Status.ReservedFor) > 0 {
			states = append(states, "reserved")
		}
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}

func defaultDeviceClaim(claim *resourcev1.DeviceClaim) {
	fill := func(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
		kind.FillZero(mode, resourcev1.DeviceAllocationModeExactCount)
		if *mode == resourcev1.DeviceAllocationModeExactCount {
			kind.FillZero(count, 1)
		}
		defaultDeviceTolerations(tolerations)
	}
	for _, request := range claim.Requests {
		if r := request.Exactly; r != nil {
			fill(&r.AllocationMode, &r.Count, r.Tolerations)
		}
		for i := range request.FirstAvailable {
			r := &request.FirstAvailable[i]
			fill(&r.AllocationMode, &r.Count, r.Tolerations)
		}
	}
}

func visitGatedClaim(claim *resourcev1.DeviceClaim, found gated.Found) {
	keepsAlpha := !level.AtLeast(35) // 1.34 keeps tolerations and distinct attributes whatever its gates say.
	visit := func(capacity **resourcev1.CapacityRequirements, tolerations *[]resourcev1.DeviceToleration, derived *[]resourcev1.DeviceDerivedAttribute) {
		gated.Pointer(found, "DRAConsumableCapacity", capacity)
		gated.List(found, "DRADerivedAttributes", derived)
		if !keepsAlpha {
			gated.List(found, "DRADeviceTaints", tolerations)
		}
	}
	for _, request := range claim.Requests {
		if r := request.Exactly; r != nil {
			visit(&r.Capacity, &r.Tolerations, &r.DerivedAttributes)
		}
		for i := range request.FirstAvailable {
			r := &request.FirstAvailable[i]
			visit(&r.Capacity, &r.Tolerations, &r.DerivedAttributes)
		}
	}
	for i := range claim.Constraints {
		if !keepsAlpha {
			gated.Pointer(found, "DRAConsumableCapacity", &claim.Constraints[i].DistinctAttribute)
		}
	}
}

// adminRequest returns the place where a new claim asks for admin access, or nil.
func adminRequest(claim resourcev1.DeviceClaim, isNew bool) *field.Path {
	i := slices.IndexFunc(claim.Requests, func(r resourcev1.DeviceRequest) bool {
		return r.Exactly != nil && ptr.Deref(r.Exactly.AdminAccess, false)
	})
	if i < 0 || !isNew {
		return nil
	}
	return specPath.Child("devices", "requests").Index(i).Child("adminAccess")
}

// guardAdminAccess allows access to devices that others are using only in a namespace that is labelled for it.
func guardAdminAccess(r *kind.Request, obj kind.Object, askedAt *field.Path) error {
	if askedAt == nil {
		return nil
	}
	ns, err := r.API.Get(r, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: obj.GetNamespace()})
	if err != nil || ns.GetLabels()[resourcev1.DRAAdminNamespaceLabelKey] == "true" {
		return err
	}
	detail := fmt.Sprintf("admin access to devices requires the `%s: true` label on the containing namespace", resourcev1.DRAAdminNamespaceLabelKey)
	return forbidField(obj, askedAt, detail)
}

func checkDeviceClaim(e *kind.Errors, at *field.Path, claim resourcev1.DeviceClaim) {
	names := sets.New[string]()
	checkEach(e, at.Child("requests"), claim.Requests, resourcev1.DeviceRequestsMaxSize, func(at *field.Path, r resourcev1.DeviceRequest) {
		checkDeviceRequest(e, at, r)
		checkUnique(e, keyPath(at, "name"), r.Name, names)
	})
	known := requestNames(claim)
	checkEach(e, at.Child("constraints"), claim.Constraints, resourcev1.DeviceConstraintsMaxSize, func(at *field.Path, c resourcev1.DeviceConstraint) {
		checkRequestRefs(e, at.Child("requests"), c.Requests, known)
		if c.MatchAttribute == nil && c.DistinctAttribute != nil {
			checkFullAttributeName(e, at.Child("distinctAttribute"), string(*c.DistinctAttribute))
		} else if c.MatchAttribute == nil && level.Enabled("DRAConsumableCapacity") {
			e.Required(at, `exactly one of "matchAttribute" or "distinctAttribute" is required, but multiple fields are set`)
		} else if c.MatchAttribute == nil {
			e.Required(at.Child("matchAttribute"), "")
		} else {
			checkFullAttributeName(e, at.Child("matchAttribute"), string(*c.MatchAttribute))
		}
	})
	checkEach(e, at.Child("config"), claim.Config, resourcev1.DeviceConfigMaxSize, func(at *field.Path, c resourcev1.DeviceClaimConfiguration) {
		checkRequestRefs(e, at.Child("requests"), c.Requests, known)
		checkDeviceConfig(e, at, c.DeviceConfiguration)
	})
}

func checkFullAttributeName(e *kind.Errors, at *field.Path, name string) {
	if level.AtLeast(37) {
		e.Add(validate.ResourceFullyQualifiedName(context.Background(), operation.Operation{}, at, &name, nil)...)
		return
	}
	checkAttributeName(e, at, name)
	switch {
	case strings.Contains(name, "/"):
	case level.AtLeast(35):
		e.Invalid(at, name, "a fully qualified name must be a domain and a name separated by a slash")
	case name != "":
		e.Invalid(at, name, "must include a domain")
	}
}

func checkDeviceRequest(e *kind.Errors, at *field.Path, r resourcev1.DeviceRequest) {
	checkFormat(e, at.Child("name"), r.Name, validation.IsDNS1123Label)
	switch exact := r.Exactly; {
	case exact == nil && len(r.FirstAvailable) == 0:
		e.Required(at, "exactly one of `exactly` or `firstAvailable` is required")
	case exact != nil && len(r.FirstAvailable) > 0:
		e.Invalid(at, nil, "exactly one of `exactly` or `firstAvailable` is required, but multiple fields are set")
	case exact != nil:
		checkDeviceChoice(e, at.Child("exactly"), exact.DeviceClassName, exact.Selectors, exact.AllocationMode, exact.Count)
		checkDeviceTolerations(e, at.Child("exactly"), exact.Tolerations)
	default:
		names := sets.New[string]()
		checkEach(e, at.Child("firstAvailable"), r.FirstAvailable, resourcev1.FirstAvailableDeviceRequestMaxSize, func(at *field.Path, sub resourcev1.DeviceSubRequest) {
			checkFormat(e, at.Child("name"), sub.Name, validation.IsDNS1123Label)
			checkDeviceChoice(e, at, sub.DeviceClassName, sub.Selectors, sub.AllocationMode, sub.Count)
			checkDeviceTolerations(e, at, sub.Tolerations)
			checkUnique(e, keyPath(at, "name"), sub.Name, names)
		})
	}
}

func checkDeviceChoice(e *kind.Errors, at *field.Path, class string, selectors []resourcev1.DeviceSelector, mode resourcev1.DeviceAllocationMode, count int64) {
	requireFormat(e, at.Child("deviceClassName"), class, validation.IsDNS1123Subdomain)
	checkDeviceSelectors(e, at.Child("selectors"), selectors)
	kind.OneOf(e, at.Child("allocationMode"), mode, resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount)
	if mode == resourcev1.DeviceAllocationModeAll && count != 0 {
		e.Invalid(at.Child("count"), count, "must not be specified when allocationMode is 'All'")
	} else if mode == resourcev1.DeviceAllocationModeExactCount && count <= 0 {
		e.Invalid(at.Child("count"), count, "must be greater than zero")
	}
}

// requestNames holds each request's name, and "request/subrequest" for each alternative.
func requestNames(claim resourcev1.DeviceClaim) sets.Set[string] {
	names := sets.New[string]()
	for _, r := range claim.Requests {
		names.Insert(r.Name)
		for _, sub := range r.FirstAvailable {
			names.Insert(r.Name + "/" + sub.Name)
		}
	}
	return names
}

func checkRequestRefs(e *kind.Errors, at *field.Path, refs []string, known sets.Set[string]) {
	seen := sets.New[string]()
	checkEach(e, at, refs, resourcev1.DeviceRequestsMaxSize, func(at *field.Path, ref string) {
		checkRequestRef(e, at, ref, known)
		checkUnique(e, at, ref, seen)
	})
}

func checkRequestRef(e *kind.Errors, at *field.Path, ref string, known sets.Set[string]) {
	if strings.Count(ref, "/") < 2 {
		for part := range strings.SplitSeq(ref, "/") {
			checkFormat(e, at, part, validation.IsDNS1123Label)
		}
	}
	if !known.Has(ref) {
		e.Invalid(at, ref, "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'")
	}
}
