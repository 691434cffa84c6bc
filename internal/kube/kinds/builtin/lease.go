package builtin

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type lease = coordinationv1.Lease

func leases() *kind.Resource {
	return kind.Single(kind.Spec[*lease]{
		GroupVersion: coordinationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "leases", Namespaced: true},
		Traits:       kind.Traits{CreateOnUpdate: true, RequireResourceVersion: true, AnyFinalizer: true},
		Rules:        kind.Rules[*lease]{Prepare: dropCoordinatedElection, Validate: validateLease},
		Table: kind.Columns(
			kind.Name[*lease](),
			kind.Text("Holder", func(l *lease) string { return ptr.Deref(l.Spec.HolderIdentity, "") }).
				About(doc[coordinationv1.LeaseSpec]("holderIdentity")),
			kind.Age[*lease](),
		),
	})
}

func dropCoordinatedElection(_ *kind.Request, l, old *lease) {
	if old == nil || old.Spec.Strategy == nil && old.Spec.PreferredHolder == nil {
		l.Spec.Strategy, l.Spec.PreferredHolder = nil, nil
	}
}

func validateLease(e *kind.Errors, l, _ *lease) {
	if seconds := l.Spec.LeaseDurationSeconds; seconds != nil && *seconds <= 0 {
		e.Invalid(specPath.Child("leaseDurationSeconds"), *seconds, "must be greater than 0")
	}
	if transitions := l.Spec.LeaseTransitions; transitions != nil && *transitions < 0 {
		e.Invalid(specPath.Child("leaseTransitions"), *transitions, "must be greater than or equal to 0")
	}
}
