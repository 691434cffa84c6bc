package builtin

import (
	migrationv1 "k8s.io/api/storagemigration/v1"
	migrationv1beta1 "k8s.io/api/storagemigration/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type migration = migrationv1.StorageVersionMigration

func storageVersionMigrations() *kind.Resource {
	name := kind.Name[*migration]()
	name.Format = ""
	return withBeta[*migrationv1beta1.StorageVersionMigration]("v1beta1", kind.Spec[*migration]{
		GroupVersion: migrationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "storageversionmigrations"},
		Traits:       kind.Traits{RequireResourceVersion: true},
		Rules:        rulesWithStatus(validateMigration, nil),
		Table: kind.Columns(
			name,
			kind.Text("Resource", func(m *migration) string { return m.Spec.Resource.String() }).About("GroupResource to migrate"),
			kind.Text("Status", migrationState).About("Status of the migration"),
		),
		Subresources: []kind.Subresource{strictStatusView(validateMigrationStatus)},
	})
}

func migrationState(m *migration) string {
	state := "Unknown"
	for _, c := range m.Status.Conditions {
		switch migrationv1.MigrationConditionType(c.Type) {
		case migrationv1.MigrationRunning, migrationv1.MigrationSucceeded, migrationv1.MigrationFailed:
			if c.Status == metav1.ConditionTrue {
				state = c.Type
			}
		}
	}
	return state
}

func validateMigration(e *kind.Errors, m, old *migration) {
	at, target := specPath.Child("resource"), m.Spec.Resource
	if target.Resource == "" {
		e.Required(at.Child("resource"), "resource is required to be set")
	} else {
		checkJoined(e, at.Child("resource"), target.Resource, validation.IsDNS1035Label(target.Resource), "")
	}
	if target.Group != "" {
		checkJoined(e, at.Child("group"), target.Group, validation.IsDNS1123Subdomain(target.Group), "")
	}
	if old != nil {
		e.Immutable(specPath, m.Spec, old.Spec)
	}
}

func validateMigrationStatus(e *kind.Errors, m, old *migration) {
	at, version := statusPath.Child("resourceVersion"), m.Status.ResourceVersion
	if _, err := resourceversion.CompareResourceVersion(version, version); err != nil && version != "" {
		e.Invalid(at, version, err.Error())
	}
	if old.Status.ResourceVersion != "" {
		e.Immutable(at, version, old.Status.ResourceVersion)
	}
	list := statusPath.Child("conditions")
	checkConditions(e, list, m.Status.Conditions)
	has := func(m *migration, outcome migrationv1.MigrationConditionType) bool {
		return meta.IsStatusConditionTrue(m.Status.Conditions, string(outcome))
	}
	const succeeded, failed = migrationv1.MigrationSucceeded, migrationv1.MigrationFailed
	if has(m, succeeded) && has(m, failed) {
		e.Invalid(list, m.Status.Conditions, "Both success and failed conditions cannot be true at the same time")
	}
	if has(old, succeeded) && !has(m, succeeded) {
		e.Invalid(list, m.Status.Conditions, "Success condition cannot be set to false once it is true")
	}
	if has(old, failed) && !has(m, failed) {
		e.Invalid(list, m.Status.Conditions, "Failed condition cannot be set to false once it is true")
	}
}
