package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

// fenceGrace is short because the data of a fenced member has been superseded. It is not 0, which would not wait for kubelet.
const fenceGrace = 2

func (r *round) act(ctx context.Context, step plan.Step) error {
	pod := r.pods[step.Member]
	switch step.Action {
	case plan.Record:
		r.record(step.Ledger)
		return nil
	case plan.Start:
		return r.start(ctx, step)
	case plan.Restart:
		return r.restart(ctx, pod)
	case plan.Stop:
		return r.remove(ctx, pod)
	case plan.Fence:
		return r.remove(ctx, pod, client.GracePeriodSeconds(fenceGrace))
	case plan.Evict:
		return r.remove(ctx, pod, client.GracePeriodSeconds(0))
	case plan.Discard:
		return r.discard(ctx, pod, r.claims[step.Member])
	case plan.Release:
		return r.patch(ctx, pod, func(meta *metav1.ObjectMeta) { meta.Annotations[gateAnnotation] = task.GateOpen })
	case plan.Enlist:
		config, err := r.configFor(r.seat(step.Member).Template)
		if err != nil {
			return err
		}
		return r.patch(ctx, pod, func(meta *metav1.ObjectMeta) { r.publish(meta, config); r.enlist(meta) })
	case plan.Inspect:
		return r.inspect(ctx, api.Subject(step.Member))
	case plan.Forget:
		return r.forget(ctx, func(*corev1.Pod) bool { return true })
	}
	return r.change(ctx, step)
}

// record stages the ledger for the write at the end of the round, with the configs that its templates name.
func (r *round) record(ledger *api.Ledger) {
	known := map[string]string{digest(r.config): r.config}
	maps.Copy(known, ledger.Configs)
	ledger.Configs = map[string]string{}
	keep := func(t api.Template) {
		if config, ok := known[t.Config]; ok {
			ledger.Configs[t.Config] = config
		}
	}
	for _, seat := range seats(ledger) {
		keep(seat.Template)
		keep(seat.Proven)
		if pod := r.observed.Members[seat.Name].Pod; pod != nil {
			keep(pod.Template)
		}
	}
	r.status.Ledger = *ledger
}

func (r *round) start(ctx context.Context, step plan.Step) error {
	seat := r.seat(step.Member)
	pod, err := r.memberPod(*seat, step)
	if err != nil {
		return err
	}
	if seat.Claim && r.claims[seat.Name] == nil {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: ownedMeta(r.cluster, seat.Name, partMember)}
		maps.Copy(claim.Labels, memberLabels(r.cluster, seat.Name))
		if spec := r.cluster.Spec.Pod.PersistentVolumeClaimSpec; spec != nil {
			claim.Spec = *spec.DeepCopy()
		}
		fillClaim(&claim.Spec)
		claim.Annotations[askedAnnotation] = r.askedOfClaims()
		if err := r.client.Create(ctx, claim); err != nil {
			return fmt.Errorf("create the claim %s: %w", claim.Name, err)
		}
	}
	if err := r.client.Create(ctx, pod); err != nil {
		return fmt.Errorf("create the Pod %s: %w", pod.Name, err)
	}
	return nil
}

// refusal tries a member's next Pod out. An API server that is merely unwell has refused nothing.
func (r *round) refusal(ctx context.Context, member string) string {
	pod, err := r.memberPod(*r.seat(member), plan.Step{Boot: plan.Resume})
	if err == nil {
		err = r.client.Create(ctx, pod, client.DryRunAll)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return quote(err.Error())
	}
	return ""
}

func (r *round) restart(ctx context.Context, pod *corev1.Pod) error {
	// A quota still counts the Pod that is to go.
	if why := r.refusal(ctx, pod.Name); why != "" && !strings.Contains(why, "exceeded quota") {
		return fmt.Errorf("%s keeps running as it is, because its next Pod would be refused: %s", pod.Name, why)
	}
	return r.remove(ctx, pod)
}

func (r *round) discard(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (err error) {
	if pod != nil {
		err = r.remove(ctx, pod)
	}
	if claim != nil {
		err = errors.Join(err, r.remove(ctx, claim))
	}
	return err
}

// remove deletes the object that was observed, and never a later one of its name.
func (o *operator) remove(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return client.IgnoreNotFound(o.client.Delete(ctx, object, append(options, client.Preconditions{UID: new(object.GetUID())})...))
}

func (r *round) patch(ctx context.Context, pod *corev1.Pod, edit func(*metav1.ObjectMeta)) error {
	edited := pod.DeepCopy()
	if edited.Annotations == nil {
		edited.Annotations = map[string]string{}
	}
	edit(&edited.ObjectMeta)
	return client.IgnoreNotFound(r.client.Patch(ctx, edited, client.MergeFrom(pod)))
}
