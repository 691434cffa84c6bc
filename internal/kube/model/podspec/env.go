package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// What the downward API can put into a variable, and into a file.
var (
	envFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fileFields      = []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
	otherFields     = []string{"spec.restartPolicy", "spec.schedulerName", "status.phase"}
	downwardAmounts = []string{
		"limits.cpu", "limits.ephemeral-storage", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory",
	}
	cpuDivisors  = []string{"1m", "1"}
	byteDivisors = []string{"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"}
)

const tooManySources = "may not have more than one field specified at a time"

func (c *checker) environment(owner *field.Path, container *corev1.Container) {
	e, list := c.Errors, owner.Child("env")
	for i := range container.Env {
		at, variable := list.Index(i), &container.Env[i]
		required(e, at, "name", variable.Name, validation.IsRelaxedEnvVarName)
		if variable.ValueFrom != nil {
			c.valueFrom(at.Child("valueFrom"), variable)
		}
	}
	for i, source := range container.EnvFrom {
		list := owner.Child("envFrom")
		at := list.Index(i)
		optional(e, at, "prefix", source.Prefix, validation.IsRelaxedEnvVarName)
		if source.ConfigMapRef != nil {
			required(e, at.Child("configMapRef"), "name", source.ConfigMapRef.Name, namePrefix)
		}
		if source.SecretRef != nil {
			required(e, at.Child("secretRef"), "name", source.SecretRef.Name, namePrefix)
		}
		switch kind.CountTrue(source.ConfigMapRef != nil, source.SecretRef != nil) {
		case 0:
			e.Invalid(list, "", "must specify one of: `configMapRef` or `secretRef`")
		case 2:
			e.Invalid(list, "", tooManySources)
		}
	}
}

// namePrefix is an object's name, which here may also end in a dash.
func namePrefix(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) }

func (c *checker) valueFrom(at *field.Path, variable *corev1.EnvVar) {
	e, from := c.Errors, variable.ValueFrom
	if from.FieldRef != nil {
		fieldRef(e, at.Child("fieldRef"), from.FieldRef, envFields)
	}
	if from.ResourceFieldRef != nil {
		resourceFieldRef(e, at.Child("resourceFieldRef"), from.ResourceFieldRef)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		keyRef(e, at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		keyRef(e, at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	if from.FileKeyRef != nil {
		c.fileKeyRef(at.Child("fileKeyRef"), from.FileKeyRef)
	}
	switch sources := kind.CountTrue(from.FieldRef != nil, from.ResourceFieldRef != nil, from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil, from.FileKeyRef != nil); {
	case sources == 0 && level.Enabled("EnvFiles"):
		e.Invalid(at, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef`, `secretKeyRef` or `fileKeyRef`")
	case sources == 0:
		e.Invalid(at, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case variable.Value != "":
		e.Invalid(at, "", "may not be specified when `value` is not empty")
	case sources > 1:
		e.Invalid(at, "", tooManySources)
	}
}

// fileKeyRef checks a variable that is read from a file, which an init container has written into an emptyDir.
func (c *checker) fileKeyRef(at *field.Path, ref *corev1.FileKeySelector) {
	required(c.Errors, at, "key", ref.Key, validation.IsRelaxedEnvVarName)
	required(c.Errors, at, "volumeName", ref.VolumeName, validation.IsDNS1123Label)
	required(c.Errors, at, "path", ref.Path, noBacksteps)
	if c.emptyDirs == nil {
		c.emptyDirs = map[string]bool{}
		for i := range c.spec.Volumes {
			c.emptyDirs[c.spec.Volumes[i].Name] = c.spec.Volumes[i].EmptyDir != nil
		}
	}
	if isEmptyDir, found := c.emptyDirs[ref.VolumeName]; !found {
		c.Add(field.NotFound(at.Child("volumeName"), ref.VolumeName))
	} else if !isEmptyDir {
		c.Invalid(at.Child("volumeName"), ref.VolumeName, "referenced volume must be of type emptyDir")
	}
}

func keyRef(e *kind.Errors, at *field.Path, name, key string) {
	formatted(e, at, "name", name, validation.IsDNS1123Subdomain)
	required(e, at, "key", key, validation.IsConfigMapKey)
}

func fieldRef(e *kind.Errors, at *field.Path, ref *corev1.ObjectFieldSelector, allowed []string) {
	if !present(e, at, "fieldPath", ref.FieldPath) {
		return
	}
	unconvertible := func(why string) { e.Invalid(at.Child("fieldPath"), ref.FieldPath, "error converting fieldPath: "+why) }
	name := ref.FieldPath
	if name == "spec.host" { // An old name for the node.
		name = "spec.nodeName"
	}
	parent, key, subscripted := splitSubscript(name)
	switch {
	case ref.APIVersion != "v1":
		unconvertible("unsupported pod version: " + ref.APIVersion)
	case subscripted && parent == "metadata.labels":
		e.Invalid(at, key, content.IsLabelKey(key)...)
	case subscripted && parent == "metadata.annotations":
		e.Invalid(at, key, content.IsLabelKey(strings.ToLower(key))...)
	case subscripted:
		unconvertible("field label does not support subscript: " + name)
	case slices.Contains(envFields, name), slices.Contains(fileFields, name), slices.Contains(otherFields, name):
		choice(e, at, "fieldPath", name, allowed...)
	default:
		unconvertible("field label not supported: " + name)
	}
}

// splitSubscript takes apart a path such as metadata.labels['app'].
func splitSubscript(path string) (parent, key string, ok bool) {
	rest, closed := strings.CutSuffix(path, "']")
	parent, key, opened := strings.Cut(rest, "['")
	return parent, key, closed && opened && parent != ""
}

func resourceFieldRef(e *kind.Errors, at *field.Path, ref *corev1.ResourceFieldSelector) {
	if !isHugePagesAmount(ref.Resource) {
		choice(e, at, "resource", ref.Resource, downwardAmounts...)
	}
	divisor(e, at, ref)
}

func isHugePagesAmount(amount string) bool {
	return strings.HasPrefix(amount, "limits.hugepages-") || strings.HasPrefix(amount, "requests.hugepages-")
}

func divisor(e *kind.Errors, at *field.Path, ref *corev1.ResourceFieldSelector) {
	if ref.Divisor.IsZero() {
		return
	}
	allowed, separator, name := byteDivisors, ", ", ""
	switch ref.Resource {
	case "limits.cpu", "requests.cpu":
		allowed, separator, name = cpuDivisors, " and ", "cpu"
	case "limits.memory", "requests.memory":
		name = "memory"
	case "limits.ephemeral-storage", "requests.ephemeral-storage":
		name = "local ephemeral storage"
	default:
		if !isHugePagesAmount(ref.Resource) {
			return
		}
		name = "hugepages"
	}
	if given := ref.Divisor; !slices.Contains(allowed, given.String()) {
		e.Invalid(at.Child("divisor"), ref.Resource,
			fmt.Sprintf("only divisor's values %s are supported with the %s resource", strings.Join(allowed, separator), name))
	}
}
