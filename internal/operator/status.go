package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
)

func truth(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// setCondition reports whether the condition's status or reason changed.
func setCondition(conditions *[]metav1.Condition, owner client.Object, kind string, status metav1.ConditionStatus, reason, message string) bool {
	old := *cmp.Or(meta.FindStatusCondition(*conditions, kind), &metav1.Condition{})
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: owner.GetGeneration()})
	return old.Status != status || old.Reason != reason
}

// describe fills the status from what was observed and decided.
func (r *round) describe(step plan.Step, summary plan.Summary) {
	s, spec, ledger := r.status, r.observed.Spec, &r.status.Ledger
	s.ObservedGeneration, s.ControlPaused = r.cluster.Generation, spec.Paused
	s.ServiceName, s.ClientPort, s.Selector = clientService(r.cluster), clientPort, labels.FormatLabels(publicLabels(r.cluster))
	s.Members, s.Size, s.ReadyMembers = summary.Members, int32(summary.Voters), int32(len(summary.Members.Ready))
	s.ClusterID, s.Recoveries, s.CurrentVersion, s.TargetVersion = ledger.ClusterID, ledger.Recoveries, ledger.Image.Version, ""
	if s.CurrentVersion != spec.Template.Image.Version && summary.Refusal == "" {
		s.TargetVersion = spec.Template.Image.Version
	}
	if step.Action == plan.Rest && r.creds.warning != "" {
		step.Reason, step.Message = "AuthorityLost", r.creds.warning
	}
	if !step.Acts() && r.unheard != "" {
		step.Message += ". Also, " + r.unheard
	}
	switch {
	case step.Action == plan.Blocked && !summary.Quorum && (ledger.ClusterID != "" || step.Reason == "RestoreFailed"):
		s.Phase = api.PhaseFailed
	case ledger.ClusterID == "":
		s.Phase = api.PhaseCreating
	default:
		s.Phase = api.PhaseRunning
	}

	ready := step.Action == plan.Rest && summary.Whole
	// Bookkeeping has nothing to say, and leaves the last words standing.
	if !step.Acts() || step.Reason != "" {
		s.Reason = step.Message
		r.set(api.Ready, ready, cmp.Or(step.Reason, "AsSpecified"), step.Message)
	} else if !summary.Whole {
		r.set(api.Ready, false, "Progressing", s.Reason)
	}
	r.describeProgress(summary)
}

func (r *round) set(kind string, holds bool, reason, message string) bool {
	return setCondition(&r.status.Conditions, r.cluster, kind, truth(holds), reason, message)
}

func (r *round) describeProgress(summary plan.Summary) {
	s, spec, ledger := r.status, r.observed.Spec, &r.status.Ledger
	now := cmp.Or(meta.FindStatusCondition(s.Conditions, api.Ready), &metav1.Condition{Reason: "Progressing"})
	if summary.Available {
		r.set(api.Available, true, "HasQuorum", fmt.Sprintf("%d of %d members serve", s.ReadyMembers, s.Size))
	} else {
		r.set(api.Available, false, now.Reason, s.Reason)
	}
	if summary.Voters != spec.Size {
		r.set(api.Scaling, true, "SizeDiffers", fmt.Sprintf("there are %d members of %d", s.Size, spec.Size))
	} else {
		r.set(api.Scaling, false, "AtSize", "")
	}
	switch {
	case summary.Refusal != "":
		r.set(api.Upgrading, false, "UpgradeRefused", summary.Refusal)
	case summary.Rolling:
		r.set(api.Upgrading, true, now.Reason, s.Reason)
	default:
		r.set(api.Upgrading, false, "UpToDate", "")
	}
	switch {
	case ledger.Succession != nil && ledger.Succession.Cause != api.Founding:
		r.set(api.Recovering, true, string(ledger.Succession.Cause), s.Reason)
	case ledger.QuorumLostAt != nil:
		r.set(api.Recovering, false, now.Reason, s.Reason)
	default:
		r.set(api.Recovering, false, "NotNeeded", ledger.LastRecovery)
	}
	if spec.Claims && !slices.ContainsFunc(ledger.Seats, func(seat api.Seat) bool { return !seat.Claim }) {
		r.set(api.Durable, true, "Claims", "")
	} else {
		r.set(api.Durable, false, "EmptyDir", "members keep their data in emptyDir volumes, which end with their Pods: set spec.pod.persistentVolumeClaimSpec")
	}
}

// writeStatus fails if the cluster has changed since it was observed. It warns once of each state that needs a person.
func (r *round) writeStatus(ctx context.Context, step plan.Step) error {
	before := r.cluster.Status.Conditions
	if equality.Semantic.DeepEqual(&r.cluster.Status, r.status) {
		return nil
	}
	r.cluster.Status = *r.status
	if err := r.client.Status().Update(ctx, r.cluster.DeepCopy()); err != nil {
		return err
	}
	warnIfNew := func(kind string) {
		old, now := meta.FindStatusCondition(before, kind), meta.FindStatusCondition(r.status.Conditions, kind)
		if now != nil && now.Status != metav1.ConditionTrue && (old == nil || old.Reason != now.Reason) {
			r.announce(ctx, r.cluster, corev1.EventTypeWarning, now.Reason, now.Message)
		}
	}
	warnIfNew(api.Durable)
	if step.Action == plan.Blocked || step.Reason == "NoQuorum" || step.Reason == "RecoveryPending" {
		warnIfNew(api.Ready)
	}
	return nil
}

// reportBlindness says why the cluster could not be observed. Nothing is done to it meanwhile.
func (r *round) reportBlindness(ctx context.Context, cause error) error {
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	r.status.ObservedGeneration, r.status.Reason, r.status.Phase = r.cluster.Generation, cause.Error(), cmp.Or(r.status.Phase, api.PhaseCreating)
	available := metav1.ConditionUnknown
	if r.status.Ledger.ClusterID == "" {
		available = metav1.ConditionFalse
	}
	setCondition(&r.status.Conditions, r.cluster, api.Available, available, "CannotObserve", cause.Error())
	r.set(api.Ready, false, "CannotObserve", cause.Error())
	return r.writeStatus(ctx, plan.Step{Action: plan.Blocked})
}
