package podspec

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A youngRule came after the field that it governs, so stored objects may break it.
type youngRule int

const (
	selectorValues youngRule = iota
	nodeAffinityValues
	spreadSelector
	partialHugePages
	tokenPath
	deletionCost
	hostSysctls
	seLinuxMount
	devicesInUserNamespace
	restartAll
	initResizeRestart
	imageReference
	adminWithoutEscalation
	youngRules
)

// A checker validates one PodSpec.
type checker struct {
	*kind.Errors
	Options
	spec *corev1.PodSpec
	// podName is empty for a template.
	podName string
	isPod   bool
	// stored marks the check of the object that is being replaced.
	stored bool
	// volumes holds the valid volumes, and claims the names of the resource claims.
	volumes map[string]*corev1.VolumeSource
	claims  map[string]bool
	young   [youngRules]kind.Errors
	// emptyDirs says of every volume, valid or not, whether it is one. It is built on first use.
	emptyDirs map[string]bool
}

// waivable collects the breaches of a young rule.
func (c *checker) waivable(rule youngRule) *kind.Errors { return &c.young[rule] }

// settle reports the breaches of young rules, less those that checkOld finds broken already.
func (c *checker) settle(checkOld func(*checker)) {
	var before *checker
	for rule, breaches := range c.young {
		if len(breaches.List) == 0 {
			continue
		}
		if before == nil {
			before = &checker{Errors: &kind.Errors{}, Options: c.Options, stored: true}
			checkOld(before)
		}
		if len(before.young[rule].List) == 0 {
			c.Add(breaches.List...)
		}
	}
}

// strictly runs a check with no rule waived.
func strictly(e *kind.Errors, check func(*checker)) {
	c := &checker{Errors: e}
	check(c)
	c.settle(func(*checker) {})
}

// Template checks a pod template. old is the template that it replaces, or nil.
func (o Options) Template(e *kind.Errors, at *field.Path, t, old *corev1.PodTemplateSpec) {
	c := &checker{Errors: e, Options: o}
	c.template(at, t)
	c.settle(func(c *checker) {
		if old != nil {
			c.template(at, old)
		}
	})
}

func (c *checker) template(at *field.Path, t *corev1.PodTemplateSpec) {
	c.spec = &t.Spec
	spec := at.Child("spec")
	c.Add(metavalidation.ValidateLabels(t.Labels, at.Child("labels"))...)
	c.Add(apivalidation.ValidateAnnotations(t.Annotations, at.Child("annotations"))...)
	c.annotations(at.Child("annotations"), t.Annotations)
	c.podSpec(spec)
	c.profilesMatchAnnotations(spec, t.Annotations)
	if len(t.Spec.EphemeralContainers) > 0 {
		c.Forbidden(spec.Child("ephemeralContainers"), "ephemeral containers not allowed in pod template")
	}
}

// Pod checks a Pod that is being created.
func (o Options) Pod(e *kind.Errors, pod *corev1.Pod) {
	c := &checker{Errors: e, Options: o}
	c.pod(pod)
	c.settle(func(*checker) {})
	spec := field.NewPath("spec")
	if len(pod.Spec.EphemeralContainers) > 0 {
		e.Forbidden(spec.Child("ephemeralContainers"), "cannot be set on create")
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		e.Forbidden(spec.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
	}
	c.profilesMatchAnnotations(spec, pod.Annotations)
}

func (c *checker) pod(pod *corev1.Pod) {
	c.podMetadata(&pod.ObjectMeta, &pod.Spec)
	at := field.NewPath("spec")
	c.podSpec(at)
	for i, v := range pod.Spec.Volumes {
		if v.Projected == nil || pod.Spec.ServiceAccountName != "" {
			continue
		}
		for j, source := range v.Projected.Sources {
			if source.ServiceAccountToken != nil {
				c.Forbidden(at.Child("volumes").Index(i).Child("projected", "sources").Index(j).Child("serviceAccountToken"),
					"must not be specified when serviceAccountName is not set")
			}
		}
	}
	// Templates are let off: admission may yet replace the image.
	for where, container := range allContainers(&pod.Spec) {
		if image := container.Image; image != strings.TrimSpace(image) {
			c.Invalid(where.under(at).Child("image"), image, "must not have leading or trailing whitespace")
		}
	}
	if isMirror(pod) && len(pod.Spec.ResourceClaims) > 0 {
		c.Forbidden(field.NewPath(""), "static pods do not support resource claims")
	}
}

func (c *checker) podMetadata(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	c.spec, c.podName, c.isPod = spec, meta.Name, true
	c.annotations(field.NewPath("metadata", "annotations"), meta.Annotations)
}

func (c *checker) podSpec(at *field.Path) {
	e, spec := c.Errors, c.spec
	c.podVolumes(at.Child("volumes"))
	if len(spec.ResourceClaims) > 0 {
		c.claims = map[string]bool{}
		for _, claim := range spec.ResourceClaims {
			if claim.Name != "" {
				c.claims[claim.Name] = true
			}
		}
		c.resourceClaims(at.Child("resourceClaims"))
	}
	c.containers(at)
	if spec.Resources != nil {
		c.podResources(at.Child("resources"))
	}
	c.hostNetwork(at)
	choice(e, at, "restartPolicy", spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	c.dns(at)
	c.podSecurity(at)
	c.scheduling(at)
	for i, gate := range spec.ReadinessGates {
		formatted(e, at.Child("readinessGates").Index(i), "conditionType", string(gate.ConditionType), content.IsLabelKey)
	}
	optional(e, at, "serviceAccountName", spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	ifSet(e, at, "activeDeadlineSeconds", spec.ActiveDeadlineSeconds, func(seconds int64) []string {
		return unless(1 <= seconds && seconds <= math.MaxInt32, validation.InclusiveRangeError(1, math.MaxInt32))
	})
	ifSet(e, at, "runtimeClassName", spec.RuntimeClassName, validation.IsDNS1123Subdomain)
	if spec.Overhead != nil {
		c.overhead(at.Child("overhead"), spec.Overhead)
	}
	if spec.OS != nil {
		c.operatingSystem(at)
	}
}
