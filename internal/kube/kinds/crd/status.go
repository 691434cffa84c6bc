package crd

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/util/webhook"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// statusManager is the field manager under which clients know the server's part of a CRD's status.
const statusManager = "kube-apiserver"

func isTrue(obj *crd, condition apiextv1.CustomResourceDefinitionConditionType) bool {
	return apihelpers.IsCRDConditionTrue(obj, condition)
}

func setCondition(obj *crd, condition apiextv1.CustomResourceDefinitionConditionType, holds bool, reason, message string) {
	status := apiextv1.ConditionFalse
	if holds {
		status = apiextv1.ConditionTrue
	}
	apihelpers.SetCRDCondition(obj, apiextv1.CustomResourceDefinitionCondition{Type: condition, Status: status, Reason: reason, Message: message})
}

func wantsNames(obj *crd) bool {
	return !sameNames(obj.Spec.Names, obj.Status.AcceptedNames) || apihelpers.IsCRDConditionFalse(obj, apiextv1.NamesAccepted)
}

func awaitsEstablishing(obj *crd) bool {
	return isTrue(obj, apiextv1.NamesAccepted) && !isTrue(obj, apiextv1.Established)
}

// unsettled reports whether settle might yet take a stored CRD further.
func unsettled(obj *crd) bool { return wantsNames(obj) || awaitsEstablishing(obj) }

// settle brings a CRD's accepted names and conditions up to date.
// The caller calls release once the result is stored or given up.
func (c *Controller) settle(obj *crd) (release func()) {
	before := obj.Status.DeepCopy()
	release = func() {}
	if wantsNames(obj) {
		var refused *conflict
		refused, release = c.names.accept(obj)
		reportNames(obj, refused)
	}
	if awaitsEstablishing(obj) {
		establish(obj)
	}
	reportApproval(obj)
	reportStructure(obj)
	if !reflect.DeepEqual(before, &obj.Status) {
		ownStatus(obj)
	}
	return release
}

func reportNames(obj *crd, refused *conflict) {
	if refused == nil {
		setCondition(obj, apiextv1.NamesAccepted, true, "NoConflicts", "no conflicts found")
		return
	}
	setCondition(obj, apiextv1.NamesAccepted, false, refused.reason, refused.message)
	if apihelpers.FindCRDCondition(obj, apiextv1.Established) == nil {
		setCondition(obj, apiextv1.Established, false, "NotAccepted", "not all names are accepted")
	}
}

func establish(obj *crd) {
	conversion := obj.Spec.Conversion
	if conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil &&
		len(webhook.ValidateCABundle(field.NewPath("caBundle"), conversion.Webhook.ClientConfig.CABundle)) > 0 {
		setCondition(obj, apiextv1.Established, false, "InvalidCABundle", "The conversion webhook CABundle is invalid")
		return
	}
	setCondition(obj, apiextv1.Established, true, "InitialNamesAccepted", "the initial names have been accepted")
}

// reportApproval says whether a CRD in one of Kubernetes' own groups has passed its API review.
func reportApproval(obj *crd) {
	if !apihelpers.IsProtectedCommunityGroup(obj.Spec.Group) {
		return
	}
	reasons := map[apihelpers.APIApprovalState]string{
		apihelpers.APIApproved:         "ApprovedAnnotation",
		apihelpers.APIApprovalBypassed: "UnapprovedAnnotation",
		apihelpers.APIApprovalInvalid:  "InvalidAnnotation",
		apihelpers.APIApprovalMissing:  "MissingAnnotation",
	}
	state, message := apihelpers.GetAPIApprovalState(obj.Annotations)
	setCondition(obj, apiextv1.KubernetesAPIApprovalPolicyConformant, state == apihelpers.APIApproved, reasons[state], message)
}

// reportStructure keeps up the NonStructuralSchema condition. Validation lets no CRD gain
// it, so it concerns only those that were made through v1beta1 and came with a cluster's data.
func reportStructure(obj *crd) {
	if apihelpers.FindCRDCondition(obj, apiextv1.NonStructuralSchema) == nil {
		return
	}
	var violations field.ErrorList
	if obj.Spec.PreserveUnknownFields {
		violations = append(violations, field.Invalid(field.NewPath("spec", "preserveUnknownFields"), true, "must be false"))
	}
	for i, version := range obj.Spec.Versions {
		at := field.NewPath("spec", "versions").Index(i).Child("schema", "openAPIV3Schema")
		if structure, err := structureOf(&version); err != nil {
			violations = append(violations, field.Invalid(at, field.OmitValueType{}, err.Error()))
		} else if structure != nil {
			violations = append(violations, structuralschema.ValidateStructural(at, structure)...)
		}
	}
	if len(violations) == 0 {
		apihelpers.RemoveCRDCondition(obj, apiextv1.NonStructuralSchema)
		return
	}
	setCondition(obj, apiextv1.NonStructuralSchema, true, "Violations", fmt.Sprint(violations.ToAggregate()))
}

// ownStatus records in managedFields that the server set the names and conditions, as a write to status would have.
func ownStatus(obj *crd) {
	if len(obj.ManagedFields) == 0 {
		return // The client has turned tracking off.
	}
	owned := fieldpath.NewSet()
	names := obj.Status.AcceptedNames
	for name, size := range map[string]int{
		"plural": len(names.Plural), "singular": len(names.Singular), "shortNames": len(names.ShortNames),
		"kind": len(names.Kind), "listKind": len(names.ListKind), "categories": len(names.Categories),
	} {
		if size > 0 {
			owned.Insert(fieldpath.MakePathOrDie("status", "acceptedNames", name))
		}
	}
	for _, condition := range obj.Status.Conditions {
		key := fieldpath.KeyElementByFields("type", string(condition.Type))
		owned.Insert(fieldpath.MakePathOrDie("status", "conditions", key))
		for _, name := range []string{"lastTransitionTime", "message", "reason", "status", "type"} {
			owned.Insert(fieldpath.MakePathOrDie("status", "conditions", key, name))
		}
	}
	raw, err := owned.ToJSON()
	if err != nil {
		return // Paths of plain strings always encode.
	}
	entries := slices.DeleteFunc(slices.Clone(obj.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == statusManager && e.Subresource == "status"
	})
	own := metav1.ManagedFieldsEntry{
		Manager: statusManager, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: "status",
		APIVersion: crdResource.GroupVersion().String(), Time: new(metav1.Now().Rfc3339Copy()),
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: raw},
	}
	// Out of its order, the entry would be moved by the next write, even one that changes nothing.
	at := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Operation == own.Operation && e.Time.Equal(own.Time) && e.Manager > own.Manager
	})
	if at < 0 {
		at = len(entries)
	}
	obj.ManagedFields = slices.Insert(entries, at, own)
}
