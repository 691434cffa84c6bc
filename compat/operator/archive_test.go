//go:build rig

package operator_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
)

// The only member is destroyed long after the last backup, and then the cluster is taken back to a moment.
func TestArchive(t *testing.T) {
	onBothEngines(t, "cluster-tls-s3.yaml", func(c *cluster) {
		c.Spec.Size, c.Spec.Backup.Archive = 1, &api.ArchivePolicy{}
		c.create()
		archived := func() bool { return c.condition(api.Archived).Status == metav1.ConditionTrue }
		c.await("a backup and the archive", func() bool { return c.Status.LastBackup != nil && archived() })

		w := c.startWriter()
		_, promised := c.read("")
		time.Sleep(2 * time.Second) // Within this, an acknowledged write must be in the archive.
		c.destroy(c.Status.Members.Ready...)
		w.excuseAfter(promised)
		c.awaitRecovery(1)
		w.check()

		c.await("the new cluster's archive", archived)
		w.awaitWrites()
		_, moment := c.read("")
		w.awaitWrites()
		time.Sleep(2 * time.Second)
		restore := example[api.EtcdRestore]("restore.yaml")
		restore.Namespace, restore.Spec.S3, restore.Spec.At = c.Namespace, s3At(c.Status.Archive), fmt.Sprint(moment)
		w.excuseAfter(moment)
		undone := w.writes()[len(w.writes())-1]
		must.Do(kube().Create(c.Context(), &restore))
		c.await("the restore", func() bool {
			return c.refresh(&restore) && (restore.Status.Succeeded || meta.IsStatusConditionFalse(restore.Status.Conditions, api.Succeeded))
		})
		if !restore.Status.Succeeded {
			c.Fatalf("%+v", restore.Status)
		}
		c.awaitReady("the restored cluster")
		w.check()
		if keys, _ := c.read(""); keys[undone.key] != 0 {
			c.Errorf("%v is there, though it came after revision %d", undone, moment)
		}
	})
}
