package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// DefaultClaimSpec fills in what a PersistentVolumeClaim's spec leaves out.
func DefaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	kind.Fill(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	RoundUp(spec.Resources.Limits)
	RoundUp(spec.Resources.Requests)
}

// ClaimSpec checks a PersistentVolumeClaim's spec.
func ClaimSpec(e *kind.Errors, at *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	strictly(e, func(c *checker) { c.claimSpec(at, spec) })
}

func (c *checker) claimSpec(at *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	e := c.Errors
	if len(spec.AccessModes) == 0 {
		e.Required(at.Child("accessModes"), "at least 1 access mode is required")
	}
	c.labelSelector(at.Child("selector"), spec.Selector)
	shared := false
	for _, mode := range spec.AccessModes {
		kind.OneOf(e, at.Child("accessModes"), mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
		shared = shared || mode == corev1.ReadOnlyMany || mode == corev1.ReadWriteMany || mode == corev1.ReadWriteOnce
	}
	if shared && slices.Contains(spec.AccessModes, corev1.ReadWriteOncePod) {
		e.Forbidden(at.Child("accessModes"), "may not use ReadWriteOncePod with other access modes")
	}
	if size, set := spec.Resources.Requests[corev1.ResourceStorage]; !set {
		e.Required(at.Child("resources").Key("storage"), "")
	} else if size.Sign() <= 0 {
		e.Invalid(at.Child("resources").Key("storage"), size.String(), "must be greater than zero")
	}
	optional(e, at, "storageClassName", ptr.Deref(spec.StorageClassName, ""), validation.IsDNS1123Subdomain)
	choiceIfSet(e, at, "volumeMode", spec.VolumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	dataSources(e, at, spec.DataSource, spec.DataSourceRef)
	optional(e, at, "volumeAttributesClassName", ptr.Deref(spec.VolumeAttributesClassName, ""), validation.IsDNS1123Subdomain)
}

func dataSources(e *kind.Errors, at *field.Path, local *corev1.TypedLocalObjectReference, ref *corev1.TypedObjectReference) {
	if local != nil {
		dataSource(e, at.Child("dataSource"), ptr.Deref(local.APIGroup, ""), local.Kind, local.Name)
	}
	if ref == nil {
		return
	}
	namespace := ptr.Deref(ref.Namespace, "")
	dataSource(e, at.Child("dataSourceRef"), ptr.Deref(ref.APIGroup, ""), ref.Kind, ref.Name)
	optional(e, at.Child("dataSourceRef"), "namespace", namespace, validation.IsDNS1123Label)
	switch {
	case local == nil:
	case namespace != "":
		e.Invalid(at, at.Child("dataSource"), "may not be specified when dataSourceRef.namespace is specified")
	case !ptr.Equal(local.APIGroup, ref.APIGroup) || local.Kind != ref.Kind || local.Name != ref.Name:
		e.Invalid(at, at.Child("dataSource"), "must match dataSourceRef")
	}
}

func dataSource(e *kind.Errors, at *field.Path, group, sourceKind, name string) {
	present(e, at, "name", name)
	present(e, at, "kind", sourceKind)
	if group == "" && sourceKind != "PersistentVolumeClaim" {
		e.Invalid(at, sourceKind, "must be 'PersistentVolumeClaim' when referencing the default apiGroup")
	}
	optional(e, at, "apiGroup", group, validation.IsDNS1123Subdomain)
}

// ClaimTemplateMetadata allows only labels and annotations: the rest is the generated claim's own.
func ClaimTemplateMetadata(e *kind.Errors, at *field.Path, meta *metav1.ObjectMeta) {
	e.Add(apivalidation.ValidateAnnotations(meta.Annotations, at.Child("annotations"))...)
	e.Add(metavalidation.ValidateLabels(meta.Labels, at.Child("labels"))...)
	forbid(e, at, "cannot be set",
		use{"name", meta.Name != ""},
		use{"generateName", meta.GenerateName != ""},
		use{"namespace", meta.Namespace != ""},
		use{"selfLink", meta.GetSelfLink() != ""},
		use{"uID", meta.UID != ""},
		use{"resourceVersion", meta.ResourceVersion != ""},
		use{"generation", meta.Generation != 0},
		use{"creationTimestamp", !meta.CreationTimestamp.IsZero()},
		use{"deletionTimestamp", meta.DeletionTimestamp != nil},
		use{"deletionGracePeriodSeconds", meta.DeletionGracePeriodSeconds != nil},
		use{"ownerReferences", meta.OwnerReferences != nil},
		use{"finalizers", meta.Finalizers != nil},
		use{"managedFields", meta.ManagedFields != nil})
}
