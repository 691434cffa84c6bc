package podspec

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Seccomp and AppArmor profiles were annotations before they were fields, and both forms are still taken.
const (
	podSeccompKey      = "seccomp.security.alpha.kubernetes.io/pod"
	seccompKeyPrefix   = "container.seccomp.security.alpha.kubernetes.io/"
	appArmorKeyPrefix  = "container.apparmor.security.beta.kubernetes.io/"
	localProfilePrefix = "localhost/"

	appArmorAnnotationFate = `deprecated since v1.30; use the "appArmorProfile" field instead`
)

// A profile is a seccomp or AppArmor profile, in either form. The zero profile is none.
type profile struct {
	kind string
	// name is the profile's name on the node.
	name string
}

func parseProfile(annotation string) profile {
	if name, local := strings.CutPrefix(annotation, localProfilePrefix); local {
		return profile{"Localhost", name}
	}
	switch annotation {
	case "runtime/default":
		return profile{kind: "RuntimeDefault"}
	case "unconfined":
		return profile{kind: "Unconfined"}
	}
	return profile{}
}

func parseSeccomp(annotation string) profile {
	if annotation == "docker/default" {
		return profile{kind: "RuntimeDefault"}
	}
	return parseProfile(annotation)
}

func appArmorField(p *corev1.AppArmorProfile) profile {
	if p == nil {
		return profile{}
	}
	return profile{string(p.Type), ptr.Deref(p.LocalhostProfile, "")}
}

func podAppArmor(spec *corev1.PodSpec) *corev1.AppArmorProfile {
	if spec.SecurityContext == nil {
		return nil
	}
	return spec.SecurityContext.AppArmorProfile
}

func containerAppArmor(c *corev1.Container) *corev1.AppArmorProfile {
	if c.SecurityContext == nil {
		return nil
	}
	return c.SecurityContext.AppArmorProfile
}

func isWindows(spec *corev1.PodSpec) bool { return spec.OS != nil && spec.OS.Name == corev1.Windows }

func seccompProfile(e *kind.Errors, context *field.Path, p *corev1.SeccompProfile) {
	if p == nil {
		return
	}
	at := context.Child("seccompProfile")
	if p.Type == "" {
		e.Required(at.Child("type"), "type is required when seccompProfile is set")
	} else {
		choice(e, at, "type", p.Type, corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	}
	switch local := p.Type == corev1.SeccompProfileTypeLocalhost; {
	case local && p.LocalhostProfile == nil:
		e.Required(at.Child("localhostProfile"), "must be set when seccomp type is Localhost")
	case local:
		formatted(e, at, "localhostProfile", *p.LocalhostProfile, descendingPath)
	case p.LocalhostProfile != nil:
		e.Invalid(at.Child("localhostProfile"), p, "can only be set when seccomp type is Localhost")
	}
}

func appArmorProfile(e *kind.Errors, context *field.Path, p *corev1.AppArmorProfile) {
	const maxName = 4095
	if p == nil {
		return
	}
	at := context.Child("appArmorProfile")
	nameAt, name := at.Child("localhostProfile"), ptr.Deref(p.LocalhostProfile, "")
	switch p.Type {
	case corev1.AppArmorProfileTypeLocalhost:
		if name == "" {
			e.Required(nameAt, "must be set when AppArmor type is Localhost")
		} else if name != strings.TrimSpace(name) {
			e.Invalid(nameAt, name, "must not be padded with whitespace")
		}
		if len(name) > maxName {
			e.Add(field.TooLong(nameAt, "", maxName))
		}
	case corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined:
		if p.LocalhostProfile != nil {
			e.Invalid(nameAt, name, "can only be set when AppArmor type is Localhost")
		}
	case "":
		e.Required(at.Child("type"), "type is required when appArmorProfile is set")
	default:
		choice(e, at, "type", p.Type, corev1.AppArmorProfileTypeLocalhost, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined)
	}
}

// profilesMatchAnnotations refuses a profile that is given in both forms, differently.
func (c *checker) profilesMatchAnnotations(spec *field.Path, annotations map[string]string) {
	if len(annotations) == 0 {
		return
	}
	seccomp := func(owner *field.Path, key string, p *corev1.SeccompProfile) {
		if annotation, set := annotations[key]; set && p != nil {
			c.sameProfile(owner.Child("securityContext", "seccompProfile"), "seccomp",
				profile{string(p.Type), ptr.Deref(p.LocalhostProfile, "")}, parseSeccomp(annotation))
		}
	}
	if s := c.spec.SecurityContext; s != nil {
		seccomp(spec, podSeccompKey, s.SeccompProfile)
	}
	for where, container := range allContainers(c.spec) {
		if s := container.SecurityContext; s != nil && s.SeccompProfile != nil {
			seccomp(where.under(spec), seccompKeyPrefix+container.Name, s.SeccompProfile)
		}
		p := cmp.Or(containerAppArmor(container), podAppArmor(c.spec))
		if p == nil || isWindows(c.spec) {
			continue
		}
		if annotation, set := annotations[appArmorKeyPrefix+container.Name]; set {
			c.sameProfile(where.under(spec).Child("securityContext", "appArmorProfile"), "apparmor", appArmorField(p), parseProfile(annotation))
		}
	}
}

func (c *checker) sameProfile(at *field.Path, system string, inField, annotated profile) {
	switch known := inField.kind == "Localhost" || inField.kind == "RuntimeDefault" || inField.kind == "Unconfined"; {
	case known && inField.kind != annotated.kind:
		c.Forbidden(at.Child("type"), system+" type in annotation and field must match")
	case inField.kind == "Localhost" && inField.name != annotated.name:
		c.Forbidden(at.Child("localhostProfile"), system+" profile in annotation and field must match")
	}
}

// AdoptAppArmorAnnotations gives a new Pod's containers the profiles that its annotations name.
// It warns of each annotation that no field repeats.
func AdoptAppArmorAnnotations(pod *corev1.Pod) []string {
	if len(pod.Annotations) == 0 || isWindows(&pod.Spec) {
		return nil
	}
	var w warnings
	for _, c := range allContainers(&pod.Spec) {
		annotation, set := pod.Annotations[appArmorKeyPrefix+c.Name]
		annotated := parseProfile(annotation)
		if !set || containerAppArmor(c) != nil || annotated.kind != "" && annotated == appArmorField(podAppArmor(&pod.Spec)) {
			continue
		}
		w.add(field.NewPath("metadata", "annotations").Key(appArmorKeyPrefix+c.Name), appArmorAnnotationFate)
		p := &corev1.AppArmorProfile{Type: corev1.AppArmorProfileType(annotated.kind)}
		if p.Type == corev1.AppArmorProfileTypeLocalhost {
			p.LocalhostProfile = &annotated.name
		}
		// The annotation's format is the looser one.
		var e kind.Errors
		if appArmorProfile(&e, nil, p); len(e.List) == 0 {
			kind.Fill(&c.SecurityContext, corev1.SecurityContext{})
			c.SecurityContext.AppArmorProfile = p
		}
	}
	return w
}
