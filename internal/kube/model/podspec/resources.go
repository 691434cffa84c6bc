package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/quantity"
)

// Overhead checks what a runtime costs beyond its containers.
func Overhead(e *kind.Errors, at *field.Path, overhead corev1.ResourceList) {
	strictly(e, func(c *checker) { c.overhead(at, overhead) })
}

func (c *checker) overhead(at *field.Path, overhead corev1.ResourceList) {
	c.requirements(at, &corev1.ResourceRequirements{Limits: overhead}, ContainerResourceName)
}

func (c *checker) requirements(at *field.Path, r *corev1.ResourceRequirements, checkName func(*kind.Errors, *field.Path, corev1.ResourceName)) {
	limits, requests := at.Child("limits"), at.Child("requests")
	var hugePages, cpuOrMemory bool
	amount := func(list *field.Path, name corev1.ResourceName, q resource.Quantity) {
		at := list.Key(string(name))
		checkName(c.Errors, at, name)
		Quantity(c.Errors, at, name, q)
		cpuOrMemory = cpuOrMemory || isCPUOrMemory(name)
		if IsHugePages(name) {
			hugePages = true
			if !wholePages(name, q) {
				c.waivable(partialHugePages).Invalid(at, q.String(), fmt.Sprintf("%s is not positive integer multiple of %s", q.String(), name))
			}
		}
	}
	for name, limit := range r.Limits {
		amount(limits, name, limit)
	}
	for name, request := range r.Requests {
		amount(requests, name, request)
		limit, limited := r.Limits[name]
		overcommits := IsNative(name) && !IsHugePages(name)
		switch {
		case !limited && !overcommits:
			c.Required(limits, "Limit must be set for non overcommitable resources")
		case limited && !overcommits && request.Cmp(limit) != 0:
			c.Invalid(requests, request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, limit.String()))
		case limited && request.Cmp(limit) > 0:
			c.Invalid(requests, request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String()))
		}
	}
	if hugePages && !cpuOrMemory {
		c.Forbidden(at, "HugePages require cpu or memory")
	}
	if len(r.Claims) > 0 {
		c.claimUses(at.Child("claims"), r.Claims)
	}
}

func wholePages(name corev1.ResourceName, q resource.Quantity) bool {
	text := strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if quantity.Check([]byte(text)) != nil {
		return false
	}
	size, err := resource.ParseQuantity(text)
	return err == nil && size.Value() > 0 && size.MilliValue()%1000 == 0 && q.Value()%size.Value() == 0
}

// claimUses checks a container's references to the Pod's resource claims. It may use a whole claim or some of its requests.
func (c *checker) claimUses(list *field.Path, uses []corev1.ResourceClaim) {
	used, usedInPart := seen[corev1.ResourceClaim]{}, seen[string]{}
	for i, use := range uses {
		at := list.Index(i)
		switch {
		case use.Name == "":
			c.Required(at, "")
			continue
		case used[corev1.ResourceClaim{Name: use.Name}], use.Request == "" && usedInPart[use.Name]:
			c.Duplicate(at, use.Name)
		case use.Request != "":
			formatted(c.Errors, at, "request", use.Request, validation.IsDNS1123Label)
			if used[use] {
				c.Duplicate(at, use.Name+"/"+use.Request)
			}
			usedInPart[use.Name] = true
		}
		used[use] = true
		if !c.claims[use.Name] {
			missing := field.NotFound(at, use.Name)
			missing.Detail = "must be one of the names in pod.spec.resourceClaims" + c.claimHint()
			c.Add(missing)
		}
	}
}

// claimHint names the Pod's claims, unless there are so many that every error would be huge.
func (c *checker) claimHint() string {
	const maxListed = 32
	switch {
	case len(c.claims) == 0:
		return " which is empty"
	case len(c.claims) > maxListed:
		return ""
	}
	return ": " + strings.Join(slices.Sorted(maps.Keys(c.claims)), ", ")
}

func (c *checker) resourceClaims(list *field.Path) {
	names := seen[string]{}
	for i, claim := range c.spec.ResourceClaims {
		at := list.Index(i)
		if names[claim.Name] {
			c.Duplicate(at.Child("name"), claim.Name)
		} else if required(c.Errors, at, "name", claim.Name, validation.IsDNS1123Label) {
			names[claim.Name] = true
		}
		switch kind.CountTrue(claim.ResourceClaimName != nil, claim.ResourceClaimTemplateName != nil) {
		case 0:
			c.Invalid(at, claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		case 2:
			c.Invalid(at, claim, "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified")
		}
		ifSet(c.Errors, at, "resourceClaimName", claim.ResourceClaimName, validation.IsDNS1123Subdomain)
		ifSet(c.Errors, at, "resourceClaimTemplateName", claim.ResourceClaimTemplateName, validation.IsDNS1123Subdomain)
	}
}

// podResources checks the resources of the Pod as a whole, which must cover its containers'.
func (c *checker) podResources(at *field.Path) {
	own := c.spec.Resources
	if isWindows(c.spec) {
		c.Forbidden(at, "may not be set for a windows pod")
		return
	}
	if own.Claims != nil {
		c.Forbidden(at.Child("claims"), "claims may not be set for Resources at pod-level")
	}
	c.requirements(at, own, podResourceName)
	pod, options := &corev1.Pod{Spec: *c.spec}, resourcehelper.PodResourcesOptions{}
	for name, sum := range resourcehelper.AggregateContainerRequests(pod, options) {
		if request, set := own.Requests[name]; set && sum.Cmp(request) > 0 {
			c.Invalid(at.Child("requests").Key(string(name)), request.String(), "must be greater than or equal to aggregate container requests of "+sum.String())
		}
	}
	for name, sum := range resourcehelper.AggregateContainerLimits(pod, options) {
		if limit, set := own.Limits[name]; set && IsHugePages(name) && sum.Cmp(limit) > 0 {
			c.Invalid(at.Child("limits").Key(string(name)), limit.String(), "must be greater than or equal to aggregate container limits of "+sum.String())
		}
	}
	for i := range c.spec.Containers {
		for name, limit := range c.spec.Containers[i].Resources.Limits {
			if most, set := own.Limits[name]; set && limit.Cmp(most) > 0 {
				c.Invalid(at.Child("containers").Index(i).Key(string(name)).Child("limits"), limit.String(), "must be less than or equal to pod limits of "+most.String())
			}
		}
	}
}

func podResourceName(e *kind.Errors, at *field.Path, name corev1.ResourceName) {
	before := len(e.List)
	if ResourceName(e, at, name); len(e.List) == before && !isPodLevel(name) {
		kind.OneOf(e, at, name, corev1.ResourceCPU, corev1.ResourceHugePagesPrefix, corev1.ResourceMemory)
	}
}

// QOSClass ranks a Pod by how fully it states its needs of CPU and memory.
func QOSClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	stated, guaranteed := false, true
	counts := func(sign int) bool { return sign > 0 || sign < 0 && level.AtLeast(37) }
	weigh := func(r *corev1.ResourceRequirements) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := r.Requests[name], r.Limits[name]
			stated = stated || counts(request.Sign()) || counts(limit.Sign())
			guaranteed = guaranteed && counts(limit.Sign()) && request.Cmp(limit) == 0
		}
	}
	if hasOwnResources(spec) || spec.Resources != nil && !level.Enabled("PodLevelResourcesFixKubeletQOSClass") {
		weigh(spec.Resources)
	} else {
		for where, c := range allContainers(spec) {
			if where.list != "ephemeralContainers" {
				weigh(&c.Resources)
			}
		}
	}
	switch {
	case !stated:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
