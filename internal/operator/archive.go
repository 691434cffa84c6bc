package operator

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
	"github.com/keelson/keelson/internal/operator/task"
)

// archiveFolder is empty for a cluster without an archive. Like a backup's name, it keeps two clusters of one name apart.
func (r *round) archiveFolder() string {
	backup := r.cluster.Spec.Backup
	if backup == nil || backup.Archive == nil || backup.S3 == nil {
		return ""
	}
	return path.Join(backup.S3.Path, r.cluster.Namespace, r.cluster.Name, "archive_"+digest(string(r.cluster.UID)))
}

// keepArchive runs a follower for as long as the spec asks for an archive.
func (r *round) keepArchive(ctx context.Context) error {
	if r.status.Archive = r.archiveFolder(); r.status.Archive == "" {
		if meta.RemoveStatusCondition(&r.status.Conditions, api.Archived); r.follower == nil {
			return nil
		}
		return r.remove(ctx, r.follower)
	}
	wanted, running := r.followerPod(), r.follower
	if running == nil {
		if r.set(api.Archived, false, "Starting", "the follower has not started yet"); r.status.Ledger.ClusterID == "" {
			return nil
		}
		return r.startTask(ctx, r.cluster, wanted)
	}
	if problem, _ := problemOf(running, time.Now()); problem == "" && statusOf(running.Status.ContainerStatuses, taskContainer).Ready {
		r.set(api.Archived, true, "Following", "the archive holds the latest writes")
	} else {
		r.set(api.Archived, false, "Lagging", cmp.Or(problem, "the archive lags: see the log of the Pod "+running.Name))
	}
	node, err := r.nodeState(ctx, running.Spec.NodeName)
	switch {
	case err != nil:
		return err
	case node != plan.NodeUp: // A second follower does no harm, so there is no need to be sure that this one has stopped.
		return r.remove(ctx, running, client.GracePeriodSeconds(0))
	case running.DeletionTimestamp == nil && (ended(running) || running.Annotations[askedAnnotation] != wanted.Annotations[askedAnnotation]):
		return r.remove(ctx, running)
	}
	return nil
}

func (r *round) followerPod() *corev1.Pod {
	c := r.cluster
	pod := newPod(ownedMeta(c, c.Name+"-archive", partArchive), c.Spec.Pod)
	b := r.newTask(pod, taskContainer, c.Spec.Pod)
	service := fmt.Sprintf("%s.%s.svc", clientService(c), c.Namespace)
	follow := task.Follow{
		From: b.store([]string{urlOf(secretsOf(c).Server, service, clientPort)}, secretsOf(c).Client), To: b.s3(*c.Spec.Backup.S3),
		Archive: r.archiveFolder(), Keep: seconds(c.Spec.Backup.Archive.KeepInSecond), Listen: fmt.Sprint(":", metricsPort),
	}
	b.container.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(metricsPort)}}}
	pod.Spec.Containers = []corev1.Container{b.build(task.Task{Follow: &follow})}
	pod.Annotations[askedAnnotation] = digest(pod.Spec.String())
	return pod
}
