package operator

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
)

// Stores cannot be watched, so they are asked again after a time that depends on the last step.
const (
	afterAction = 10 * time.Millisecond
	whileMoving = time.Second
	whileStuck  = 3 * time.Second
	whileIdle   = 10 * time.Second
	// roundTimeout allows for defragmenting a large member.
	roundTimeout = 10 * time.Minute
)

// A round is one look at a cluster, and what follows from it.
type round struct {
	*operator
	reader  client.Reader
	cluster *api.EtcdCluster
	// status becomes the cluster's at the end of the round.
	status *api.ClusterStatus
	creds  credentials
	// config is the spec's memberConfig, encoded.
	config string

	pods        map[string]*corev1.Pod
	claims      map[string]*corev1.PersistentVolumeClaim
	inspections []*corev1.Pod
	// follower keeps the archive.
	follower *corev1.Pod
	restores []*api.EtcdRestore
	observed plan.Observed
	// silent has the Pods that have just failed to answer, so that a second look does not wait for them again.
	silent map[types.UID]error
	// unheard says why a member that its kubelet finds ready did not answer.
	unheard string
}

func (o *operator) reconcileCluster(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	silent := map[types.UID]error{}
	r, step, err := o.decide(ctx, o.client, request.NamespacedName, silent)
	if err == nil && step.Acts() {
		// The cache may lack the last step's effect, and a missing claim reads as lost data.
		r, step, err = o.decide(ctx, o.live, request.NamespacedName, silent)
	}
	switch {
	case r == nil:
		return requeue(0, err)
	case err != nil:
		return requeue(whileStuck, r.reportBlindness(ctx, err))
	}
	return requeue(r.finish(ctx, step))
}

// decide returns no round if there is no cluster to serve.
func (o *operator) decide(ctx context.Context, reader client.Reader, key client.ObjectKey, silent map[types.UID]error) (*round, plan.Step, error) {
	r := &round{operator: o, reader: reader, cluster: &api.EtcdCluster{}, silent: silent}
	err := reader.Get(ctx, key, r.cluster)
	switch {
	case apierrors.IsNotFound(err):
		return nil, plan.Step{}, o.reportMissingCluster(ctx, key)
	case err != nil || r.cluster.DeletionTimestamp != nil:
		return nil, plan.Step{}, err
	}
	r.status = r.cluster.Status.DeepCopy()
	if err := r.observe(ctx); err != nil {
		return r, plan.Step{}, err
	}
	return r, plan.Next(r.observed), nil
}

// finish takes the step, does the chores that need no plan, and reports. It returns when to look again.
func (r *round) finish(ctx context.Context, step plan.Step) (next time.Duration, err error) {
	summary := plan.Summarize(r.observed)
	next = map[plan.Action]time.Duration{plan.Rest: whileIdle, plan.Wait: whileMoving, plan.Blocked: whileStuck}[step.Action]
	var failure error
	if !r.cluster.Spec.Paused {
		failure = r.ensureServices(ctx, summary)
		// Without its Services a new cluster cannot work, but a running one must still be healed.
		if step.Acts() && (failure == nil || r.status.Ledger.ClusterID != "") {
			next, failure = afterAction, r.act(ctx, step)
		} else if step.Acts() {
			step = plan.Step{Action: plan.Wait}
		}
		if step.Acts() && failure != nil {
			step.Action = plan.Wait
		}
		nextBackup, err := r.backUp(ctx, summary)
		next, failure = min(next, nextBackup), errors.Join(failure, err, r.keepArchive(ctx), r.expireInspections(ctx))
	}
	outcome := step
	if passing(failure) {
		if next = whileMoving / 2; errors.Is(failure, rpctypes.ErrGRPCUnhealthy) {
			outcome.Message += ", once its members all see each other"
		}
	} else if failure != nil {
		next, outcome = whileStuck, plan.Step{Action: plan.Blocked, Reason: "ActionFailed", Message: failure.Error()}
	}

	r.describe(outcome, summary)
	err = r.writeStatus(ctx, outcome)
	if step.Acts() && (step.Action != plan.Record || err == nil) {
		r.metrics.actions.WithLabelValues(string(step.Action)).Inc()
		if step.Reason != "" {
			r.announce(ctx, r.cluster, eventType(step.Reason), step.Reason, step.Message)
		}
	}
	if err != nil {
		return next, err
	}
	return next, r.reportRestores(ctx, outcome)
}

func eventType(reason string) string {
	switch reason {
	case "MemberFailed", "MemberEvicted", "RolledBack", "RecoveryStarted", "Recovered", "RestoreFailed", "SeedAbandoned":
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}

// requeue keeps a lost race with another writer out of the log.
func requeue(after time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, context.Canceled):
		return reconcile.Result{RequeueAfter: whileMoving / 10}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}
