package builtin

import (
	"fmt"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/util/shufflesharding"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type priorityLevel = flowcontrolv1.PriorityLevelConfiguration

func priorityLevelConfigurations() *kind.Resource {
	// A cell is a number, or a word if the level has no such setting.
	setting := func(name string, get func(*flowcontrolv1.LimitedPriorityLevelConfiguration) *int32) kind.Column[*priorityLevel] {
		c := kind.Text[*priorityLevel](name, nil)
		c.Cell = func(l *priorityLevel) any {
			if l.Spec.Limited == nil || get(l.Spec.Limited) == nil {
				return "<none>"
			}
			return int64(*get(l.Spec.Limited))
		}
		return c
	}
	queuing := func(name, docField string, get func(*flowcontrolv1.QueuingConfiguration) int32) kind.Column[*priorityLevel] {
		return setting(name, func(l *flowcontrolv1.LimitedPriorityLevelConfiguration) *int32 {
			if l.LimitResponse.Queuing == nil {
				return nil
			}
			return new(get(l.LimitResponse.Queuing))
		}).About(doc[flowcontrolv1.QueuingConfiguration](docField))
	}
	return kind.Single(kind.Spec[*priorityLevel]{
		GroupVersion: flowcontrolv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "prioritylevelconfigurations"},
		Default:      defaultPriorityLevel,
		Generation:   specChanged[*priorityLevel],
		Rules:        rulesWithStatus(validatePriorityLevel, nil),
		Table: kind.Columns(
			kind.Name[*priorityLevel](),
			kind.Text("Type", func(l *priorityLevel) string { return string(l.Spec.Type) }).About(doc[flowcontrolv1.PriorityLevelConfigurationSpec]("type")),
			setting("NominalConcurrencyShares", func(l *flowcontrolv1.LimitedPriorityLevelConfiguration) *int32 { return l.NominalConcurrencyShares }).
				About(doc[flowcontrolv1.LimitedPriorityLevelConfiguration]("nominalConcurrencyShares")),
			queuing("Queues", "queues", func(q *flowcontrolv1.QueuingConfiguration) int32 { return q.Queues }),
			queuing("HandSize", "handSize", func(q *flowcontrolv1.QueuingConfiguration) int32 { return q.HandSize }),
			queuing("QueueLengthLimit", "queueLengthLimit", func(q *flowcontrolv1.QueuingConfiguration) int32 { return q.QueueLengthLimit }),
			kind.Age[*priorityLevel](),
		),
		Subresources: []kind.Subresource{strictStatusView(func(e *kind.Errors, l, _ *priorityLevel) {
			checkConditionTypes(e, mapped(l.Status.Conditions, func(c flowcontrolv1.PriorityLevelConfigurationCondition) string { return string(c.Type) }))
		})},
	})
}

func defaultPriorityLevel(l *priorityLevel) {
	if exempt := l.Spec.Exempt; exempt != nil {
		kind.Fill(&exempt.NominalConcurrencyShares, 0)
		kind.Fill(&exempt.LendablePercent, 0)
	}
	limited := l.Spec.Limited
	if limited == nil {
		return
	}
	kind.Fill(&limited.NominalConcurrencyShares, 30)
	kind.Fill(&limited.LendablePercent, 0)
	if queuing := limited.LimitResponse.Queuing; queuing != nil {
		kind.FillZero(&queuing.HandSize, 8)
		kind.FillZero(&queuing.Queues, 64)
		kind.FillZero(&queuing.QueueLengthLimit, 50)
	}
}

func validatePriorityLevel(e *kind.Errors, l, old *priorityLevel) {
	// Only a level that was stored as v1beta3 can have this.
	const keepZero = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
	if metav1.HasAnnotation(l.ObjectMeta, keepZero) && (old == nil || !metav1.HasAnnotation(old.ObjectMeta, keepZero)) {
		e.Forbidden(metadataPath.Child("annotations"), "annotation '"+keepZero+"' is forbidden")
	}
	const exempt, limited = flowcontrolv1.PriorityLevelEnablementExempt, flowcontrolv1.PriorityLevelEnablementLimited
	spec := &l.Spec
	if (l.Name == flowcontrolv1.PriorityLevelConfigurationNameExempt) != (spec.Type == exempt) {
		e.Invalid(specPath.Child("type"), spec.Type, "must be 'Exempt' if and only if `name` is 'exempt'")
	}
	checkUnionType(e, specPath.Child("type"), spec.Type, exempt, limited)
	switch spec.Type {
	case exempt:
		if spec.Limited != nil {
			e.Forbidden(specPath.Child("limited"), "must be nil if the type is not Limited")
		}
		if spec.Exempt != nil {
			checkShares(e, specPath.Child("exempt"), *spec.Exempt.NominalConcurrencyShares, *spec.Exempt.LendablePercent)
		}
	case limited:
		if spec.Exempt != nil {
			e.Forbidden(specPath.Child("exempt"), "must be nil if the type is Limited")
		}
		checkLimitedLevel(e, specPath.Child("limited"), spec.Limited)
	default:
		forbidMember(e, specPath.Child("limited"), spec.Limited != nil)
	}
	for _, fixed := range bootstrap.MandatoryPriorityLevelConfigurations {
		if fixed.Name != l.Name {
			continue
		}
		allowed, detail := fixed.Spec, "spec of '%s' must equal the fixed value"
		if allowed.Type == exempt {
			allowed.Exempt, detail = spec.Exempt, "spec of '%s' except the 'spec.exempt' field must equal the fixed value"
		}
		if !same(spec, &allowed) {
			e.Invalid(specPath, spec, fmt.Sprintf(detail, l.Name))
		}
	}
}

func checkShares(e *kind.Errors, at *field.Path, shares, lendablePercent int32) {
	if shares < 0 {
		e.Invalid(at.Child("nominalConcurrencyShares"), shares, "must be a non-negative integer")
	}
	if lendablePercent < 0 || lendablePercent > 100 {
		e.Invalid(at.Child("lendablePercent"), lendablePercent, "must be between 0 and 100, inclusive")
	}
}

func checkLimitedLevel(e *kind.Errors, at *field.Path, l *flowcontrolv1.LimitedPriorityLevelConfiguration) {
	if l == nil {
		e.Required(at, "must not be empty when type is Limited")
		return
	}
	checkShares(e, at, *l.NominalConcurrencyShares, *l.LendablePercent)
	if percent := l.BorrowingLimitPercent; percent != nil && *percent < 0 {
		e.Invalid(at.Child("borrowingLimitPercent"), *percent, "if specified, must be a non-negative integer")
	}
	const queue, reject = flowcontrolv1.LimitResponseTypeQueue, flowcontrolv1.LimitResponseTypeReject
	at, response := at.Child("limitResponse"), l.LimitResponse
	checkUnionType(e, at.Child("type"), response.Type, queue, reject)
	switch at := at.Child("queuing"); {
	case response.Type != reject && response.Type != queue:
		forbidMember(e, at, response.Queuing != nil)
	case response.Type == reject && response.Queuing != nil:
		e.Forbidden(at, "must be nil if limited.limitResponse.type is not Limited")
	case response.Type == queue && response.Queuing == nil:
		e.Required(at, "must not be empty if limited.limitResponse.type is Limited")
	case response.Type == queue:
		checkQueuing(e, at, response.Queuing)
	}
}

func checkQueuing(e *kind.Errors, at *field.Path, q *flowcontrolv1.QueuingConfiguration) {
	const maxQueues = 10_000_000
	if q.QueueLengthLimit <= 0 {
		e.Invalid(at.Child("queueLengthLimit"), q.QueueLengthLimit, "must be positive")
	}
	if q.Queues <= 0 {
		e.Invalid(at.Child("queues"), q.Queues, "must be positive")
	} else if q.Queues > maxQueues {
		e.Invalid(at.Child("queues"), q.Queues, fmt.Sprintf("must not be greater than %d", maxQueues))
	}
	switch at, entropy := at.Child("handSize"), shufflesharding.RequiredEntropyBits(int(q.Queues), int(q.HandSize)); {
	case q.HandSize <= 0:
		e.Invalid(at, q.HandSize, "must be positive")
	case q.HandSize > q.Queues:
		e.Invalid(at, q.HandSize, fmt.Sprintf("should not be greater than queues (%d)", q.Queues))
	case entropy > shufflesharding.MaxHashBits:
		e.Invalid(at, q.HandSize, fmt.Sprintf("required entropy bits of deckSize %d and handSize %d should not be greater than %d", q.Queues, q.HandSize, shufflesharding.MaxHashBits))
	}
}

func checkUnionType[S ~string](e *kind.Errors, at *field.Path, value S, allowed ...S) {
	level.Since(36, requireOneOf[S], kind.OneOf[S])(e, at, value, allowed...)
}

// forbidMember reports, from 1.37, the member of a union whose type is unknown.
func forbidMember(e *kind.Errors, at *field.Path, set bool) {
	if set && level.AtLeast(37) {
		e.Forbidden(at, "")
	}
}
