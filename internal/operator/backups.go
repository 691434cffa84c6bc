package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

// A backupJob is the backups of one owner, an EtcdCluster or an EtcdBackup. They run one at a time, in a Pod of one name.
type backupJob struct {
	owner client.Object
	// due is how long until the next backup.
	due   time.Duration
	build func(*corev1.Pod) error
	// keep puts a backup into the owner's status, and reports whether it was new there.
	keep func(pod *corev1.Pod, result task.Result) bool
	// conditions are the owner's, of which the job sets one.
	conditions *[]metav1.Condition
	condition  string
}

// outcome is how the latest attempt ended. It is empty before the first.
func (job backupJob) outcome() *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(*job.conditions, job.condition), &metav1.Condition{})
}

// stands says that the latest backup satisfies the owner's present spec, and when the next is due.
func (job *backupJob) stands(due time.Duration) {
	job.due, job.outcome().ObservedGeneration = due, job.owner.GetGeneration()
}

// advance moves a job on by one step, and returns when to look again.
func (o *operator) advance(ctx context.Context, job backupJob, policy api.PodPolicy) (next time.Duration, err error) {
	stem := strings.TrimRight(job.owner.GetName()[:min(len(job.owner.GetName()), 40)], ".-")
	key := client.ObjectKey{Namespace: job.owner.GetNamespace(), Name: stem + "-backup-" + digest(string(job.owner.GetUID()))}
	report := func(ok bool, reason, message string) {
		if setCondition(job.conditions, job.owner, job.condition, truth(ok), reason, message) && !ok {
			o.announce(ctx, job.owner, corev1.EventTypeWarning, reason, message)
		}
	}
	pod := &corev1.Pod{}
	switch err := o.client.Get(ctx, key, pod); {
	case apierrors.IsNotFound(err) && job.due > 0:
		return job.due, nil
	case apierrors.IsNotFound(err):
		pod = newPod(ownedMeta(job.owner, key.Name, partBackup), policy)
		if err = job.build(pod); err == nil {
			err = o.startTask(ctx, job.owner, pod)
		}
		if err != nil {
			report(false, "BackupFailed", err.Error())
		}
		return whileStuck, nil
	case err != nil:
		return whileStuck, err
	}

	result, at := taskResult(pod, time.Now())
	switch {
	case worthRetrying(pod, job.owner, time.Now()):
	case result.Problem != "":
		report(false, "BackupFailed", result.Problem)
		return whileStuck, nil
	case at.IsZero():
		return whileStuck, nil
	case job.keep(pod, result):
		report(true, "BackupVerified", cmp.Or(result.Warning, "the latest backup was written and read back"))
		o.Logger.Info("backed up", "path", result.Path, "revision", result.Revision, ownerReference(job.owner).Kind, client.ObjectKeyFromObject(job.owner).String())
		o.metrics.actions.WithLabelValues("backup").Inc()
		return whileMoving, nil // The Pod is the only record until the status has been written.
	}
	return whileMoving, o.remove(ctx, pod, client.GracePeriodSeconds(0))
}

// backUp runs a cluster's periodic and requested backups.
func (r *round) backUp(ctx context.Context, summary plan.Summary) (time.Duration, error) {
	policy, ledger, last := r.cluster.Spec.Backup, &r.observed.Ledger, r.observed.LastBackup
	if policy == nil {
		meta.RemoveStatusCondition(&r.status.Conditions, api.BackedUp)
		return whileIdle, nil
	}
	job := backupJob{owner: r.cluster, conditions: &r.status.Conditions, condition: api.BackedUp}
	// New storage is tried at once: it holds nothing to recover from, and its settings may be wrong.
	storage := r.observed.Spec.BackupStorage
	if last.Storage == storage && last.Request >= ledger.BackupRequest && job.outcome().Status == metav1.ConditionTrue {
		job.stands(time.Until(last.CreationTime.Add(seconds(policy.BackupIntervalInSecond))))
	}
	if !summary.Available || ledger.Succession != nil {
		job.due = whileIdle
	}
	job.build = func(pod *corev1.Pod) error {
		var endpoints []string
		for _, member := range summary.Members.Ready {
			endpoints = append(endpoints, clientURL(r.cluster, member))
		}
		pod.Annotations[requestAnnotation], pod.Annotations[storageAnnotation] = fmt.Sprint(ledger.BackupRequest), storage
		b := r.newTask(pod, taskContainer, r.cluster.Spec.Pod)
		backup := task.Backup{From: b.store(endpoints, secretsOf(r.cluster).Client), Keep: int(policy.MaxBackups)}
		if ledger.ReplacedBackup != "" {
			backup.Spare = []string{ledger.ReplacedBackup}
		}
		for _, restore := range r.restores {
			backup.Spare = append(backup.Spare, restore.Spec.S3.Path)
		}
		backup.To, backup.Series = r.backups(b, r.cluster.Name)
		b.only(task.Task{Backup: &backup})
		return r.ensureBackupClaim(ctx)
	}
	job.keep = func(pod *corev1.Pod, result task.Result) bool {
		request, _ := strconv.ParseInt(pod.Annotations[requestAnnotation], 10, 64) // Without one it answers no request.
		r.status.LastBackup = &api.BackupRecord{
			CreationTime: pod.CreationTimestamp, Path: result.Path, Revision: result.Revision, Size: result.Size, Version: result.Version,
			Storage: pod.Annotations[storageAnnotation], Request: request,
		}
		return !last.CreationTime.Equal(&pod.CreationTimestamp) || last.Path != result.Path || last.Request != request
	}
	return r.advance(ctx, job, r.cluster.Spec.Pod)
}

// ensureBackupClaim makes a claim with no owner, so that it outlives the cluster.
func (r *round) ensureBackupClaim(ctx context.Context) error {
	if r.cluster.Spec.Backup.S3 != nil {
		return nil
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: ownedMeta(r.cluster, backupClaim(r.cluster.Name), partBackup)}
	volume, old := cmp.Or(r.cluster.Spec.Backup.PV, &api.BackupVolume{}), &corev1.PersistentVolumeClaim{}
	asked := digest(fmt.Sprint(*volume))
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(claim), old); err == nil && superseded(old, asked) {
		err = r.client.Delete(ctx, old, client.Preconditions{UID: &old.UID, ResourceVersion: &old.ResourceVersion})
		return cmp.Or(err, errors.New("the claim "+old.Name+" never got a volume, and is being made anew"))
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	claim.OwnerReferences, claim.Annotations[askedAnnotation] = nil, asked
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(volume.VolumeSizeInMB)<<20, resource.BinarySI)}
	if volume.StorageClass != "" {
		claim.Spec.StorageClassName = &volume.StorageClass
	}
	fillClaim(&claim.Spec)
	return r.client.Create(ctx, claim)
}

type backupReconciler struct{ *operator }

// Reconcile serves an EtcdBackup.
func (o backupReconciler) Reconcile(ctx context.Context, backup *api.EtcdBackup) (reconcile.Result, error) {
	if backup.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	spec, policy, before, status := backup.Spec, backup.Spec.BackupPolicy, backup.Status.DeepCopy(), &backup.Status
	job := backupJob{owner: backup, conditions: &status.Conditions, condition: api.Succeeded}
	switch once := policy.BackupIntervalInSecond == 0; {
	case once && (status.Path == spec.S3.Path || status.Path == "" && status.Succeeded): // The CoreOS operator recorded no path.
		job.stands(24 * time.Hour)
	case !once && status.Succeeded && status.LastSuccessDate != nil && job.outcome().ObservedGeneration == backup.Generation:
		job.stands(time.Until(status.LastSuccessDate.Add(seconds(policy.BackupIntervalInSecond))))
	}
	job.build = func(pod *corev1.Pod) error {
		b := o.newTask(pod, taskContainer, api.PodPolicy{})
		work := task.Backup{From: b.store(spec.EtcdEndpoints, spec.ClientTLSSecret), To: b.s3(spec.S3), Path: spec.S3.Path}
		if policy.BackupIntervalInSecond > 0 {
			work.Path, work.Series, work.Keep = "", task.Series{Prefix: spec.S3.Path}, int(policy.MaxBackups)
		}
		b.only(task.Task{Backup: &work, Timeout: seconds(policy.TimeoutInSecond)})
		return nil
	}
	job.keep = func(pod *corev1.Pod, result task.Result) bool {
		status.Path, status.EtcdRevision, status.EtcdVersion, status.LastSuccessDate = result.Path, result.Revision, result.Version, &pod.CreationTimestamp
		return !before.LastSuccessDate.Equal(&pod.CreationTimestamp) || before.Path != result.Path
	}
	next, err := o.advance(ctx, job, api.PodPolicy{})
	if outcome := job.outcome(); outcome.Status != "" {
		if status.Succeeded, status.Reason = outcome.Status == metav1.ConditionTrue, ""; !status.Succeeded {
			status.Reason = outcome.Message
		}
	}
	if err == nil && !reflect.DeepEqual(before, status) {
		err = o.client.Status().Update(ctx, backup)
	}
	return requeue(next, err)
}
