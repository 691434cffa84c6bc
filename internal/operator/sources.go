package operator

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

const (
	taskTimeout = time.Hour
	// retryAfter is how long a failed task's Pod stays, to be looked at and to keep it from being tried again at once.
	retryAfter = 20 * time.Second
	// reinspectAfter is how long a finding about a member's volume is believed.
	reinspectAfter = 5 * time.Minute
)

// source tells a task where to find a subject's copy.
func (r *round) source(b *taskBuilder, source api.Source) (task.Source, error) {
	name := string(source.Subject)
	switch restore := r.pendingRestore(); {
	case restore != nil && source.Subject == subjectOf(restore) && restore.Spec.At != "":
		return task.Source{Storage: b.s3(restore.Spec.S3), Path: source.Path, Archive: restore.Spec.S3.Path, At: restore.Spec.At}, nil
	case restore != nil && source.Subject == subjectOf(restore):
		return task.Source{Storage: b.s3(restore.Spec.S3), Path: restore.Spec.S3.Path}, nil
	case source.Subject == plan.OwnBackups && r.cluster.Spec.Backup != nil:
		storage, series := r.backups(b, r.cluster.Name)
		return task.Source{Storage: storage, Path: source.Path, Series: series, SkipDamaged: true, Archive: r.archiveFolder()}, nil
	case source.Subject == plan.OriginBackup && r.cluster.Spec.Restore != nil:
		storage, series := r.backups(b, string(r.cluster.Spec.Restore.BackupClusterName))
		return task.Source{Storage: storage, Path: source.Path, Series: task.Series{Prefix: series.Prefix, AnyOwner: true}}, nil
	case r.seat(name) == nil:
		return task.Source{}, fmt.Errorf("the source %s no longer exists", name)
	case source.Offline:
		return task.Source{DataDir: path.Join(r.borrow(b, name), path.Base(dataDir))}, nil
	}
	return task.Source{Store: new(b.store([]string{clientURL(r.cluster, name)}, secretsOf(r.cluster).Client))}, nil
}

// backups says where the storage in the spec holds a cluster's backups.
func (r *round) backups(b *taskBuilder, cluster string) (task.Storage, task.Series) {
	series := task.Series{Prefix: cluster, Owner: digest(string(r.cluster.UID))}
	s3 := r.cluster.Spec.Backup.S3
	if s3 == nil {
		return task.Storage{Dir: r.borrow(b, backupClaim(cluster))}, series
	}
	series.Prefix = path.Join(s3.Path, r.cluster.Namespace, cluster, cluster)
	return b.s3(*s3), series
}

const borrowedVolume = "source"

// borrow mounts a claim, on the node of any member that has it mounted: it may not be attached to two.
func (r *round) borrow(b *taskBuilder, claim string) string {
	for _, pod := range r.pods {
		uses := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
		})
		if uses && pod.Spec.NodeName != "" && !ended(pod) {
			b.pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
					{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeName}},
				}}},
			}}
		}
	}
	return mount(b.pod, &b.container, borrowedVolume, "/var/source", claimSource(claim))
}

func (r *round) inspect(ctx context.Context, subject api.Subject) error {
	pod := newPod(ownedMeta(r.cluster, r.cluster.Name+"-inspect-"+digest(string(subject)), partInspection), r.cluster.Spec.Pod)
	pod.Annotations[subjectAnnotation] = string(subject)
	b := r.newTask(pod, taskContainer, r.cluster.Spec.Pod)
	source, err := r.source(b, api.Source{Subject: subject, Offline: true})
	if err != nil {
		return err
	}
	return r.startTask(ctx, r.cluster, b.only(task.Task{Inspect: &source}))
}

func (o *operator) startTask(ctx context.Context, owner client.Object, pod *corev1.Pod) error {
	if o.Image == "" {
		return errors.New("backups, restores and recoveries run the operator's own image: start the operator with --image")
	}
	pod.Annotations[generationAnnotation] = fmt.Sprint(owner.GetGeneration())
	if err := o.client.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the Pod %s: %w", pod.Name, err)
	}
	return nil
}

// worthRetrying reports whether a task that has not succeeded should make way for another.
func worthRetrying(pod *corev1.Pod, owner client.Object, now time.Time) bool {
	result, at := taskResult(pod, now)
	if pod.DeletionTimestamp != nil { // Its node may never confirm the deletion.
		return true
	}
	specChanged := pod.Annotations[generationAnnotation] != fmt.Sprint(owner.GetGeneration())
	return result.Problem != "" && (specChanged || !at.IsZero() && now.Sub(at) >= retryAfter)
}

func (r *round) observeFindings(ctx context.Context) error {
	r.observed.Findings = map[api.Subject]plan.Finding{}
	for _, pod := range r.inspections {
		result, at := taskResult(pod, time.Now())
		found := plan.Finding{Done: !at.IsZero(), Revision: result.Revision, Path: result.Path, Problem: result.Problem, Ruined: result.Ruined}
		if gone, err := r.missingClaim(ctx, pod); err != nil {
			return err
		} else if gone != "" {
			found = plan.Finding{Done: true, Ruined: true, Problem: "the claim " + gone + " does not exist, or has lost its volume"}
		}
		found.Began = pod.CreationTimestamp.Time
		r.observed.Findings[api.Subject(pod.Annotations[subjectAnnotation])] = found
	}
	return nil
}

// missingClaim names the claim for which a task's Pod would wait in vain.
func (r *round) missingClaim(ctx context.Context, pod *corev1.Pod) (string, error) {
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == borrowedVolume })
	if i < 0 || pod.Spec.NodeName != "" {
		return "", nil
	}
	name, claim := pod.Spec.Volumes[i].PersistentVolumeClaim.ClaimName, &corev1.PersistentVolumeClaim{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim); apierrors.IsNotFound(err) {
		return name, nil
	} else if err != nil {
		return "", err
	}
	if state, err := r.claimState(ctx, claim, true); state == plan.ClaimHeld {
		return "", err
	}
	return name, nil
}

// expireInspections lets a failed inspection be tried again, since a Secret or a bucket may have been put right.
func (r *round) expireInspections(ctx context.Context) error {
	return r.forget(ctx, func(pod *corev1.Pod) bool {
		result, at := taskResult(pod, time.Now())
		if r.seat(pod.Annotations[subjectAnnotation]) == nil {
			return worthRetrying(pod, r.cluster, time.Now())
		}
		aged := !at.IsZero() && time.Since(at) >= reinspectAfter
		return !result.Ruined && (aged || worthRetrying(pod, r.cluster, time.Now()))
	})
}

func (r *round) forget(ctx context.Context, which func(*corev1.Pod) bool) (err error) {
	for _, pod := range r.inspections {
		if which(pod) {
			err = errors.Join(err, r.remove(ctx, pod, client.GracePeriodSeconds(0)))
		}
	}
	return err
}
