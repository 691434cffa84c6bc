package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// warnings collects what is allowed but probably not meant.
type warnings []string

func (w *warnings) add(at *field.Path, format string, args ...any) {
	*w = append(*w, at.String()+": "+fmt.Sprintf(format, args...))
}

// TemplateWarnings says what is doubtful in a template.
func TemplateWarnings(at *field.Path, t *corev1.PodTemplateSpec) []string {
	return specWarnings(at, &t.ObjectMeta, &t.Spec, false)
}

// PodWarnings says what is doubtful in a new Pod.
func PodWarnings(pod *corev1.Pod) []string {
	return specWarnings(nil, &pod.ObjectMeta, &pod.Spec, true)
}

func specWarnings(root *field.Path, meta *metav1.ObjectMeta, spec *corev1.PodSpec, isPod bool) []string {
	var w warnings
	at := root.Child("spec")
	w.nodeLabels(at, spec)
	w.annotations(root, meta.Annotations, spec, isPod)
	for i := range spec.Volumes {
		w.volume(at.Child("volumes").Index(i), &spec.Volumes[i])
	}
	w.repeats(at, spec)
	for where, c := range allContainers(spec) {
		w.container(where.under(at), c)
	}
	w.ports(at, spec)
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && *grace < 0 {
		w.add(at.Child("terminationGracePeriodSeconds"), "must be >= 0; negative values are invalid and will be treated as 1")
	}
	if spec.Affinity != nil {
		w.podAffinity(at.Child("affinity", "podAffinity"), spec.Affinity.PodAffinity)
		w.podAffinity(at.Child("affinity", "podAntiAffinity"), (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity))
	}
	if spec.DNSConfig != nil {
		for i, server := range spec.DNSConfig.Nameservers {
			w = append(w, ipWarnings(at.Child("dnsConfig", "nameservers").Index(i), server)...)
		}
	}
	for i, alias := range spec.HostAliases {
		w = append(w, ipWarnings(at.Child("hostAliases").Index(i).Child("ip"), alias.IP)...)
	}
	return w
}

// StatusWarnings points out addresses that programs may read in different ways.
func StatusWarnings(status *corev1.PodStatus) (w []string) {
	for i, address := range status.PodIPs {
		w = append(w, ipWarnings(field.NewPath("status", "podIPs").Index(i).Child("ip"), address.IP)...)
	}
	for i, address := range status.HostIPs {
		w = append(w, ipWarnings(field.NewPath("status", "hostIPs").Index(i).Child("ip"), address.IP)...)
	}
	return w
}

func ipWarnings(at *field.Path, ip string) []string {
	return AddressWarnings(validation.GetWarningsForIP(at, ip))
}

// AddressWarnings rewords the library's warnings of addresses for the levels that still accept them.
func AddressWarnings(w []string) []string {
	if !level.AtLeast(36) {
		for i := range w {
			w[i] = strings.Replace(w[i], " is invalid: ", " will be considered invalid in a future Kubernetes release: ", 1)
		}
	}
	return w
}

// DeprecatedNodeLabel says what became of a node label that is out of use, or returns "".
func DeprecatedNodeLabel(key string) string {
	switch key {
	case "beta.kubernetes.io/arch":
		return `deprecated since v1.14; use "kubernetes.io/arch" instead`
	case "beta.kubernetes.io/os":
		return `deprecated since v1.14; use "kubernetes.io/os" instead`
	case "failure-domain.beta.kubernetes.io/region":
		return `deprecated since v1.17; use "topology.kubernetes.io/region" instead`
	case "failure-domain.beta.kubernetes.io/zone":
		return `deprecated since v1.17; use "topology.kubernetes.io/zone" instead`
	case "beta.kubernetes.io/instance-type":
		return `deprecated since v1.17; use "node.kubernetes.io/instance-type" instead`
	case "node-role.kubernetes.io/master":
		return `use "node-role.kubernetes.io/control-plane" instead`
	}
	return ""
}

func (w *warnings) nodeLabel(at *field.Path, key string) {
	if fate := DeprecatedNodeLabel(key); fate != "" {
		w.add(at, "%s is %s", key, fate)
	}
}

func (w *warnings) nodeLabels(at *field.Path, spec *corev1.PodSpec) {
	for key := range spec.NodeSelector {
		if fate := DeprecatedNodeLabel(key); fate != "" {
			w.add(at.Child("nodeSelector").Key(key), "%s", fate)
		}
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		at, affinity := at.Child("affinity", "nodeAffinity"), spec.Affinity.NodeAffinity
		for i, term := range nodeTerms(affinity) {
			w.nodeTerm(at.Child(requiredTerms, "nodeSelectorTerms").Index(i), term)
		}
		for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			w.nodeTerm(at.Child(preferredTerms).Index(i).Child("preference"), term.Preference)
		}
	}
	for i, s := range spec.TopologySpreadConstraints {
		at := at.Child("topologySpreadConstraints").Index(i)
		w.nodeLabel(at.Child("topologyKey"), s.TopologyKey)
		w.nullSelector(at, s.LabelSelector)
	}
}

func (w *warnings) nodeTerm(term *field.Path, t corev1.NodeSelectorTerm) {
	for i, r := range t.MatchExpressions {
		at := term.Child("matchExpressions").Index(i)
		w.nodeLabel(at.Child("key"), r.Key)
		for j, value := range r.Values {
			for _, detail := range content.IsLabelValue(value) {
				w.add(at.Child("values").Index(j), "%s is invalid, %s", value, level.Since(35, detail, strings.Replace(detail, " bytes", " characters", 1)))
			}
		}
	}
}

func (w *warnings) nullSelector(owner *field.Path, selector *metav1.LabelSelector) {
	if selector == nil {
		w.add(owner.Child("labelSelector"), "a null labelSelector results in matching no pod")
	}
}

func (w *warnings) podAffinity(at *field.Path, a *corev1.PodAffinity) {
	if a == nil {
		return
	}
	for i, term := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		w.nullSelector(at.Child(requiredTerms).Index(i), term.LabelSelector)
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		w.nullSelector(at.Child(preferredTerms).Index(i).Child("podAffinityTerm"), term.PodAffinityTerm.LabelSelector)
	}
}

func (w *warnings) annotations(root *field.Path, annotations map[string]string, spec *corev1.PodSpec, isPod bool) {
	if len(annotations) == 0 {
		return
	}
	warn := func(key, text string) {
		if _, set := annotations[key]; set {
			w.add(root.Child("metadata", "annotations").Key(key), "%s", text)
		}
	}
	const seccomp = `non-functional in v1.27+; use the "seccompProfile" field instead`
	warn("scheduler.alpha.kubernetes.io/critical-pod", `non-functional in v1.16+; use the "priorityClassName" field instead`)
	warn("security.alpha.kubernetes.io/sysctls", `non-functional in v1.11+; use the "sysctls" field instead`)
	warn("security.alpha.kubernetes.io/unsafe-sysctls", `non-functional in v1.11+; use the "sysctls" field instead`)
	if spec.SecurityContext == nil || spec.SecurityContext.SeccompProfile == nil {
		warn(podSeccompKey, seccomp)
	}
	for _, c := range allContainers(spec) {
		if c.SecurityContext == nil || c.SecurityContext.SeccompProfile == nil {
			warn(seccompKeyPrefix+c.Name, seccomp)
		}
		// A Pod is warned as its annotations are adopted.
		if !isPod && podAppArmor(spec) == nil && containerAppArmor(c) == nil {
			warn(appArmorKeyPrefix+c.Name, appArmorAnnotationFate)
		}
	}
}

func (w *warnings) volume(at *field.Path, v *corev1.Volume) {
	for _, plugin := range []struct {
		use
		fate string
	}{
		{use{"photonPersistentDisk", v.PhotonPersistentDisk != nil}, "deprecated in v1.11, non-functional in v1.16+"},
		{use{"gitRepo", v.GitRepo != nil}, "deprecated in v1.11, and disabled by default in v1.33+"},
		{use{"scaleIO", v.ScaleIO != nil}, "deprecated in v1.16, non-functional in v1.22+"},
		{use{"flocker", v.Flocker != nil}, "deprecated in v1.22, non-functional in v1.25+"},
		{use{"storageOS", v.StorageOS != nil}, "deprecated in v1.22, non-functional in v1.25+"},
		{use{"quobyte", v.Quobyte != nil}, "deprecated in v1.22, non-functional in v1.25+"},
		{use{"glusterfs", v.Glusterfs != nil}, "deprecated in v1.25, non-functional in v1.26+"},
		{use{"cephfs", v.CephFS != nil}, "deprecated in v1.28, non-functional in v1.31+"},
		{use{"rbd", v.RBD != nil}, "deprecated in v1.28, non-functional in v1.31+"},
	} {
		if plugin.set {
			w.add(at.Child(plugin.name), "%s", plugin.fate)
		}
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		*w = append(*w, ClaimSpecWarnings(at.Child("ephemeral", "volumeClaimTemplate", "spec"), &v.Ephemeral.VolumeClaimTemplate.Spec)...)
	}
	w.overlappingFiles(v)
}

// ClaimSpecWarnings says what is doubtful in a PersistentVolumeClaim's spec.
func ClaimSpecWarnings(at *field.Path, spec *corev1.PersistentVolumeClaimSpec) []string {
	var w warnings
	w.fractionalBytes(at, "requests", spec.Resources.Requests, corev1.ResourceStorage)
	w.fractionalBytes(at, "limits", spec.Resources.Limits, corev1.ResourceStorage)
	return w
}

func (w *warnings) fractionalBytes(owner *field.Path, side string, list corev1.ResourceList, name corev1.ResourceName) {
	if q, set := list[name]; set && q.MilliValue()%1000 != 0 {
		w.add(owner.Child("resources", side).Key(string(name)), "fractional byte value %q is invalid, must be an integer", q.String())
	}
}

func (w *warnings) repeats(at *field.Path, spec *corev1.PodSpec) {
	ips, secrets := seen[string]{}, seen[string]{}
	for i, alias := range spec.HostAliases {
		if ips.again(alias.IP) {
			w.add(at.Child("hostAliases").Index(i).Child("ip"), "duplicate ip %q", alias.IP)
		}
	}
	for i, secret := range spec.ImagePullSecrets {
		at := at.Child("imagePullSecrets").Index(i).Child("name")
		if secrets.again(secret.Name) {
			w.add(at, "duplicate name %q", secret.Name)
		}
		if secret.Name == "" {
			w.add(at, "invalid empty name %q", secret.Name)
		}
	}
}

func (w *warnings) container(at *field.Path, c *corev1.Container) {
	for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		w.fractionalBytes(at, "limits", c.Resources.Limits, name)
		w.fractionalBytes(at, "requests", c.Resources.Requests, name)
	}
	defined := make(seen[string], len(c.Env))
	for i, variable := range c.Env {
		if defined.again(variable.Name) && !extendsItself(variable) {
			w.add(at.Child("env").Index(i), "hides previous definition of %q, which may be dropped when using apply", variable.Name)
		}
	}
}

// extendsItself recognises a second definition such as PATH=$(PATH):/bin, which needs the first.
func extendsItself(variable corev1.EnvVar) bool {
	earlier := "$(" + variable.Name + ")"
	return variable.Value != earlier && strings.Contains(variable.Value, earlier)
}

// maxClashes bounds the warnings about pairs, of which a list has quadratically many.
const maxClashes = 100

// ports warns of ports that a patch or a Service could confuse.
func (w *warnings) ports(spec *field.Path, pod *corev1.PodSpec) {
	type placed struct {
		corev1.ContainerPort
		at *field.Path
	}
	byNumber, byName, start := map[corev1.ContainerPort][]placed{}, map[string]*field.Path{}, len(*w)
	for where, c := range allContainers(pod) {
		for i, port := range c.Ports {
			at := where.under(spec).Child("ports").Index(i)
			if port.HostIP != "" && port.HostPort == 0 {
				w.add(at, "hostIP set without hostPort: %s", describePort(port))
			}
			number := corev1.ContainerPort{ContainerPort: port.ContainerPort, Protocol: port.Protocol}
			for _, other := range byNumber[number] {
				switch {
				case port.HostIP == other.HostIP && port.HostPort == other.HostPort:
					w.add(at, "duplicate port definition with %s", other.at)
				case port.HostPort == 0 || other.HostPort == 0:
					w.add(at, "overlapping port definition with %s", other.at)
				case port.HostPort == other.HostPort && (port.HostIP == "") != (other.HostIP == ""):
					w.add(at, "dangerously ambiguous port definition with %s", other.at)
				}
			}
			byNumber[number] = append(byNumber[number], placed{port, at})
			if len(*w)-start >= maxClashes || len(byNumber[number]) >= maxClashes {
				return
			}
			if first := byName[port.Name]; first != nil {
				w.add(at, "duplicate port name %q with %s, services and probes that select ports by name will use %s", port.Name, first, first)
			} else if port.Name != "" {
				byName[port.Name] = at
			}
		}
	}
}

func describePort(p corev1.ContainerPort) string {
	return fmt.Sprintf("{Name:%s HostPort:%d ContainerPort:%d Protocol:%s HostIP:%s}", p.Name, p.HostPort, p.ContainerPort, p.Protocol, p.HostIP)
}
