//go:build rig

package operator_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
)

func (c *cluster) awaitRecovery(n int32) {
	c.Helper()
	c.await("the recovery to begin", func() bool { return c.condition(api.Recovering).Status == metav1.ConditionTrue })
	c.await("serving again", func() bool { return c.Status.Recoveries == n && c.Status.ReadyMembers > 0 })
	c.awaitReady("growing back")
	c.Log(c.Status.Ledger.LastRecovery)
}

// Two of three members are destroyed, and then the version is raised.
func TestStory(t *testing.T) {
	onBothEngines(t, "cluster-tls-s3.yaml", func(c *cluster) {
		c.Spec.Backup.BackupIntervalInSecond, c.Spec.Backup.MaxBackups = 30, 2
		c.create()
		w, old := c.startWriter(), c.Status.Members.Ready
		c.await("a backup", func() bool { return c.Status.LastBackup != nil })

		c.destroy(old[:2]...)
		c.awaitReason("RecoveryPending")
		_, held := c.read(old[2], clientv3.WithSerializable())
		w.excuseAfter(held)
		c.awaitRecovery(1)
		w.check()

		members, backup := c.Status.Members.Ready, c.Status.LastBackup.Request
		c.patch(`{"version": "3.7.5"}`)
		c.await("the upgrade", func() bool {
			if up := c.runningMembers(); len(up) < 2 {
				c.Fatalf("only %v run: %s", up, c.Status.Reason)
			}
			return c.ready() && c.Status.CurrentVersion == "3.7.5"
		})
		w.check()
		c.wantRecoveries(1)
		c.wantMembers(members)
		if restarts := c.events("MemberRestarted"); len(restarts) != 3 || c.Status.LastBackup.Request <= backup {
			c.Errorf("want a backup and three restarts, got %+v and %q", c.Status.LastBackup, restarts)
		}

		must.Do(kube().Delete(c.Context(), &c.EtcdCluster))
		kept := c.stored("etcd/" + c.Namespace + "/")
		if len(kept) != 2 && len(kept) != 3 { // A backup may be between writing and pruning.
			c.Errorf("%d backups are kept, want 2", len(kept))
		}
	})
}

func TestLifecycle(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		c.Spec.Size = 1
		c.create()
		w := c.startWriter()
		c.patch(`{"version": "3.7.5"}`)
		c.awaitReady("the upgrade of a lone member")
		for _, size := range []string{"4", "3"} {
			run(c.T, "kubectl", "scale", "-n", c.Namespace, "etcd/example", "--replicas="+size)
			run(c.T, "kubectl", "wait", "-n", c.Namespace, "etcd/example", "--for=condition=Ready", "--timeout="+patience.String())
			run(c.T, "kubectl", "wait", "-n", c.Namespace, "etcd/example", "--for=condition=BackedUp")
			if c.await("scaling to "+size, c.ready); fmt.Sprint(c.Status.ReadyMembers) != size {
				c.Fatalf("the members are %v, want %s", c.Status.Members, size)
			}
		}

		c.patch(`{"pod": {"resources": {"requests": {"memory": "64Mi"}, "limits": {"memory": "32Mi"}}}}`)
		c.awaitReason("ActionFailed")
		if up := c.runningMembers(); len(up) != 3 || !strings.Contains(c.Status.Reason, "resources.requests") {
			c.Errorf("after a spec that gives invalid Pods, %v run: %s", up, c.Status.Reason)
		}
		c.patch(`{"pod": {"resources": {"limits": null}}}`)
		c.awaitReady("new resources")
		for _, member := range c.Status.Members.Ready {
			if got := c.pod(member).Spec.Containers[0]; got.Resources.Requests.Memory().String() != "64Mi" || !strings.HasSuffix(got.Image, ":v3.7.5") {
				c.Errorf("%s runs %s with %v", member, got.Image, got.Resources)
			}
		}
		members := c.Status.Members.Ready
		c.patch(`{"paused": true, "size": 1}`)
		c.awaitReason("Paused")
		w.check()
		c.wantMembers(members)
		c.patch(`{"paused": false}`)
		c.awaitReady("shrinking")
		w.check()
		c.wantRecoveries(0)
	})
}

func TestHealing(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		c.create()
		w, members := c.startWriter(), c.Status.Members.Ready
		must.Do(kube().DeleteAllOf(c.Context(), &corev1.Pod{}, client.InNamespace("keelson-system")))
		c.kill(members...)
		c.awaitReady("the death of every Pod")
		c.wantMembers(members)

		c.patch(`{"version": "3.7.6"}`)
		c.awaitReason("RolloutHalted")
		w.check()
		c.patch(`{"version": "3.7.4"}`)
		c.awaitReady("rolling back")
		c.wantMembers(members)

		c.destroy(members[0])
		c.awaitReady("replacing a member without a claim")

		// The newest member's Pod was told of all the others, and is not replaced here: only its process ends.
		newest := c.Status.Members.Ready[2]
		c.wipe(newest)
		c.crash(newest)
		if c.awaitReady("replacing a member with an empty volume"); slices.Contains(c.Status.Members.Ready, newest) {
			c.Errorf("%s votes again without its data", newest)
		}
		w.check()
		c.wantRecoveries(0)
	})
}

func TestRecovery(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		c.Spec.Recovery.Policy = "Manual"
		c.create()
		w, old := c.startWriter(), c.Status.Members.Ready

		// The survivor is restarted, after which it does not answer without quorum.
		_, held := c.read(old[2])
		c.wipe(old[1])
		c.destroy(old[0])
		c.kill(old[1:]...)
		c.awaitReason("ManualRecoveryNeeded")
		w.excuseAfter(held)
		c.patch(`{"size": 1, "recovery": {"policy": "Automatic"}}`)
		c.awaitRecovery(1)
		w.check()

		c.await("a backup of the new cluster", func() bool { return c.Status.LastBackup.Revision > 1e9 })
		w.excuseAfter(c.Status.LastBackup.Revision)
		c.destroy(c.Status.Members.Ready...)
		c.awaitRecovery(2)
		w.check()
		c.wantRecoveries(2)

		heir := &cluster{c.T, api.EtcdCluster{ObjectMeta: c.meta("heir"), Spec: c.Spec}}
		heir.Spec.Restore = &api.ClusterOrigin{BackupClusterName: "example"}
		heir.create()
		if keys, _ := heir.read(""); keys[w.writes()[0].key] == 0 {
			c.Errorf("the restored cluster has only %v", keys)
		}
	})
}

func TestPeriodicBackups(t *testing.T) {
	onBothEngines(t, "cluster-tls-s3.yaml", func(c *cluster) {
		c.Spec.Size = 1
		c.create()
		w := c.startWriter()
		backup := example[api.EtcdBackup]("backup.yaml")
		backup.Namespace, backup.Spec.S3 = c.Namespace, s3At(bucket+"/"+c.Namespace+"/periodic")
		backup.Spec.EtcdEndpoints, backup.Spec.ClientTLSSecret = []string{"https://example-client:2379"}, "example-client-tls"
		backup.Spec.BackupPolicy = api.BackupPolicy{BackupIntervalInSecond: 5, MaxBackups: 2}
		must.Do(kube().Create(c.Context(), &backup))
		for range 3 {
			before := backup.Status.EtcdRevision
			c.await("another backup", func() bool { return c.refresh(&backup) && backup.Status.EtcdRevision > before })
		}
		c.await("the newest two to be left", func() bool {
			kept := c.stored(c.Namespace + "/periodic")
			return c.refresh(&backup) && len(kept) == 2 &&
				slices.ContainsFunc(kept, func(o minio.ObjectInfo) bool { return bucket+"/"+o.Key == backup.Status.Path })
		})
		must.Do(kube().Delete(c.Context(), &backup))

		// The cluster's next backup is minutes away, but other storage is tried at once.
		c.patch(`{"backup": {"s3": {"path": "no-such-bucket"}}}`)
		c.await("a wrong bucket to be reported", func() bool { return c.condition(api.BackedUp).Status == metav1.ConditionFalse })
		c.patch(`{"backup": {"s3": {"path": "backups/etcd"}}}`)
		c.await("the right one to be used", func() bool { return c.condition(api.BackedUp).Status == metav1.ConditionTrue })
		if next := c.Status.LastBackup.CreationTime.Sub(c.CreationTimestamp.Time); next >= 300*time.Second {
			c.Errorf("that took until the next period, %s", next)
		}
		w.check()
	})
}

// Members have no claims here, so the old ones hold the only live copy until the seed has its own.
func TestRestore(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		c.Spec.Size, c.Spec.Backup, c.Spec.Pod.PersistentVolumeClaimSpec = 2, nil, nil
		c.create()
		w, members, path := c.startWriter(), c.Status.Members.Ready, bucket+"/"+c.Namespace+"/$(HOME) $$;x.db"

		backup := example[api.EtcdBackup]("backup.yaml")
		backup.Namespace, backup.Spec.S3 = c.Namespace, s3At("no-such-bucket/x")
		must.Do(kube().Create(c.Context(), &backup))
		c.await("a wrong bucket to be reported", func() bool { return c.refresh(&backup) && strings.Contains(backup.Status.Reason, "bucket") })
		backup.Spec.S3.Path = path
		must.Do(kube().Update(c.Context(), &backup))
		c.await("the backup", func() bool { return c.refresh(&backup) && backup.Status.Succeeded })
		must.Get(s3().StatObject(c.Context(), bucket, strings.TrimPrefix(path, bucket+"/"), minio.StatObjectOptions{}))
		must.Get(s3().PutObject(c.Context(), bucket, "damaged.db", strings.NewReader("damaged"), 7, minio.PutObjectOptions{}))

		restore := func(name, path string) api.RestoreStatus {
			r := example[api.EtcdRestore]("restore.yaml")
			r.ObjectMeta, r.Spec.S3 = c.meta(name), s3At(path)
			must.Do(kube().Create(c.Context(), &r))
			c.await("the restore of a "+name+" backup", func() bool {
				return c.refresh(&r) && (r.Status.Succeeded || meta.IsStatusConditionFalse(r.Status.Conditions, api.Succeeded))
			})
			return r.Status
		}
		for name, cause := range map[string]string{"missing": "does not exist", "damaged": "is damaged"} {
			if status := restore(name, bucket+"/"+name+".db"); status.Succeeded || !strings.Contains(status.Reason, cause) {
				c.Errorf("a %s backup gave %+v", name, status)
			}
		}
		w.check()
		c.wantMembers(members)

		w.excuseAfter(backup.Status.EtcdRevision)
		if status := restore("good", path); !status.Succeeded {
			c.Fatalf("%+v", status)
		}
		c.awaitReady("growing back")
		w.check()

		c.patch(`{"recovery": {"policy": "Automatic"}}`)
		c.awaitReady("the new policy")
		members = c.Status.Members.Ready
		c.kill(members[0])
		c.awaitReason("RecoveryPending")
		_, held := c.read(members[1], clientv3.WithSerializable())
		w.excuseAfter(held)
		c.awaitRecovery(1)
		w.check()
	})
}

func TestFullEtcd(t *testing.T) {
	c := &cluster{t, example[api.EtcdCluster]("cluster.yaml")}
	c.Namespace, c.Spec.Repository, c.Spec.Backup = newNamespace(t), "localhost/etcd", nil
	c.Spec.Pod.EtcdEnv = []corev1.EnvVar{{Name: "ETCD_QUOTA_BACKEND_BYTES", Value: fmt.Sprint(8 << 20)}}
	c.create()
	w := c.startWriter()
	c.do("", func(ctx context.Context, store *clientv3.Client) error {
		for {
			if _, err := store.Put(ctx, "filler", strings.Repeat("x", 1<<19)); err != nil && strings.Contains(err.Error(), "space exceeded") {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	_, revision := c.read("")
	c.do("", func(ctx context.Context, store *clientv3.Client) error {
		_, err := store.Compact(ctx, revision, clientv3.WithCompactPhysical())
		return err
	})
	c.await("the alarm to be cleared", func() bool {
		return len(c.events("Defragmented")) > 0 && len(c.events("AlarmCleared")) > 0 && c.ready()
	})
	w.check()
}
