package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func (c *checker) containers(spec *field.Path) {
	names := seen[string]{}
	check := func(at *field.Path, container *corev1.Container) {
		c.container(at, container)
		if names.again(container.Name) {
			c.Duplicate(at.Child("name"), container.Name)
		}
	}

	list := spec.Child("containers")
	if len(c.spec.Containers) == 0 {
		c.Required(list, "")
	}
	for i := range c.spec.Containers {
		at, container := list.Index(i), &c.spec.Containers[i]
		check(at, container)
		c.restartPolicy(at, container)
		c.probesAndHooks(at, container)
	}
	c.hostPorts(list, c.spec.Containers)

	for i := range c.spec.InitContainers {
		list, container := spec.Child("initContainers"), &c.spec.InitContainers[i]
		unnamed := names[""]
		check(list.Index(i), container)
		names[""] = unnamed // An init container without a name takes none.
		c.hostPorts(list, c.spec.InitContainers[i:i+1])
		c.initContainer(list.Index(i), container)
	}

	if len(c.spec.EphemeralContainers) == 0 {
		return
	}
	targets := containerNames(&corev1.PodSpec{Containers: c.spec.Containers, InitContainers: c.spec.InitContainers})
	for i := range c.spec.EphemeralContainers {
		at, container := spec.Child("ephemeralContainers").Index(i), &c.spec.EphemeralContainers[i]
		check(at, asContainer(container))
		if target := container.TargetContainerName; target != "" && !targets[target] {
			c.Add(field.NotFound(at.Child("targetContainerName"), target))
		}
		c.ephemeralContainer(at, asContainer(container))
	}
}

func (c *checker) container(at *field.Path, container *corev1.Container) {
	e := c.Errors
	required(e, at, "name", container.Name, validation.IsDNS1123Label)
	present(e, at, "image", container.Image)
	choice(e, at, "terminationMessagePolicy", container.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	c.ports(at, container.Ports)
	c.environment(at, container)
	c.mounts(at, container)
	choice(e, at, "imagePullPolicy", container.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	c.requirements(at.Child("resources"), &container.Resources, ContainerResourceName)
	if len(container.ResizePolicy) > 0 {
		c.resizePolicy(at.Child("resizePolicy"), container.ResizePolicy)
	}
	if container.SecurityContext != nil {
		c.containerSecurity(at.Child("securityContext"), container.SecurityContext)
	}
}

// A use is a field's name, and whether it is set.
type use struct {
	name string
	set  bool
}

func forbid(e *kind.Errors, at *field.Path, detail string, fields ...use) {
	for _, f := range fields {
		if f.set {
			e.Forbidden(at.Child(f.name), detail)
		}
	}
}

func probeUses(c *corev1.Container) []use {
	return []use{
		{"lifecycle", c.Lifecycle != nil},
		{"livenessProbe", c.LivenessProbe != nil},
		{"readinessProbe", c.ReadinessProbe != nil},
		{"startupProbe", c.StartupProbe != nil},
	}
}

func (c *checker) initContainer(at *field.Path, container *corev1.Container) {
	c.initRestartPolicy(at, container)
	if IsSidecar(container) {
		c.probesAndHooks(at, container)
		return
	}
	forbid(c.Errors, at, "may not be set for init containers without restartPolicy=Always", probeUses(container)...)
	for i, policy := range container.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer && level.AtLeast(36) {
			c.waivable(initResizeRestart).Invalid(at.Child("resizePolicy").Index(i).Child("restartPolicy"), policy.RestartPolicy,
				"must not be set to 'RestartContainer' for non-sidecar initContainers")
		}
	}
}

func (c *checker) ephemeralContainer(at *field.Path, container *corev1.Container) {
	const detail = "cannot be set for an Ephemeral Container"
	r := container.Resources
	forbid(c.Errors, at, detail,
		use{"ports", container.Ports != nil},
		use{"resources", r.Limits != nil || r.Requests != nil || r.Claims != nil},
		use{"resizePolicy", container.ResizePolicy != nil},
		use{"restartPolicy", container.RestartPolicy != nil},
		use{"restartPolicyRules", container.RestartPolicyRules != nil})
	forbid(c.Errors, at, detail, probeUses(container)...)
	for i, mount := range container.VolumeMounts {
		forbid(c.Errors, at.Child("volumeMounts").Index(i), detail, use{"subPath", mount.SubPath != ""}, use{"subPathExpr", mount.SubPathExpr != ""})
	}
}

func (c *checker) resizePolicy(at *field.Path, policies []corev1.ContainerResizePolicy) {
	resources := seen[corev1.ResourceName]{}
	for i, policy := range policies {
		if resources.again(policy.ResourceName) {
			c.Duplicate(at.Index(i), policy.ResourceName)
		}
		requireOneOf(c.Errors, at, policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		requireOneOf(c.Errors, at, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		if c.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			c.Invalid(at, policy.RestartPolicy, "must be 'NotRequired' when "+level.Since(36, "pod ", "")+"`restartPolicy` is 'Never'")
		}
	}
}

func requireOneOf[S ~string](e *kind.Errors, at *field.Path, value S, allowed ...S) {
	if value == "" {
		e.Required(at, "")
	} else if !slices.Contains(allowed, value) {
		kind.OneOf(e, at, value, allowed...)
	}
}

func (c *checker) probesAndHooks(at *field.Path, container *corev1.Container) {
	if hooks := container.Lifecycle; hooks != nil {
		c.hook(at.Child("lifecycle", "postStart"), hooks.PostStart)
		c.hook(at.Child("lifecycle", "preStop"), hooks.PreStop)
	}
	c.probe(at, "livenessProbe", container.LivenessProbe)
	c.probe(at, "readinessProbe", container.ReadinessProbe)
	c.probe(at, "startupProbe", container.StartupProbe)
}

func (c *checker) probe(container *field.Path, name string, p *corev1.Probe) {
	if p == nil {
		return
	}
	e, at := c.Errors, container.Child(name)
	handlers := handler(e, at, p.Exec, p.HTTPGet, p.TCPSocket)
	if handlers.choose("grpc", p.GRPC != nil) {
		formatted(e, at.Child("grpc"), "port", p.GRPC.Port, portNumber)
	}
	handlers.requireOne()
	formatted(e, at, "initialDelaySeconds", p.InitialDelaySeconds, nonNegative)
	formatted(e, at, "timeoutSeconds", p.TimeoutSeconds, nonNegative)
	formatted(e, at, "periodSeconds", p.PeriodSeconds, nonNegative)
	formatted(e, at, "successThreshold", p.SuccessThreshold, nonNegative)
	formatted(e, at, "failureThreshold", p.FailureThreshold, nonNegative)
	grace := p.TerminationGracePeriodSeconds
	if grace != nil && *grace <= 0 {
		e.Invalid(at.Child("terminationGracePeriodSeconds"), *grace, "must be greater than 0")
	}
	if readiness := name == "readinessProbe"; readiness && grace != nil {
		e.Invalid(at.Child("terminationGracePeriodSeconds"), *grace, "must not be set for readinessProbes")
	} else if !readiness && p.SuccessThreshold != 1 {
		e.Invalid(at.Child("successThreshold"), p.SuccessThreshold, "must be 1")
	}
}

func (c *checker) hook(at *field.Path, h *corev1.LifecycleHandler) {
	if h == nil {
		return
	}
	handlers := handler(c.Errors, at, h.Exec, h.HTTPGet, h.TCPSocket)
	if handlers.choose("sleep", h.Sleep != nil) {
		if grace := c.spec.TerminationGracePeriodSeconds; grace != nil && (h.Sleep.Seconds < 0 || h.Sleep.Seconds > *grace) {
			c.Invalid(at.Child("sleep"), h.Sleep.Seconds, fmt.Sprintf("must be non-negative and less than terminationGracePeriodSeconds (%d)", *grace))
		}
	}
	handlers.requireOne()
}

// handler checks the actions that probes and hooks share, and returns the union for the caller to finish.
func handler(e *kind.Errors, at *field.Path, exec *corev1.ExecAction, get *corev1.HTTPGetAction, tcp *corev1.TCPSocketAction) union {
	u := union{e: e, at: at, of: "handler"}
	if u.choose("exec", exec != nil) && len(exec.Command) == 0 {
		e.Required(at.Child("exec", "command"), "")
	}
	if u.choose("httpGet", get != nil) {
		at := at.Child("httpGet")
		portOrName(e, at, get.Port)
		choice(e, at, "scheme", get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range get.HTTPHeaders {
			formatted(e, at, "httpHeaders", header.Name, validation.IsHTTPHeaderName)
		}
	}
	if u.choose("tcpSocket", tcp != nil) {
		portOrName(e, at.Child("tcpSocket"), tcp.Port)
	}
	return u
}
