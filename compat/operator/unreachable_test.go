//go:build rig

package operator_test

import (
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/operator/api"
)

// The member on the node that is cut off keeps running throughout.
func TestNodeOutOfService(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		c.Spec.Size, c.Spec.Backup, c.Spec.Pod.AntiAffinity, c.Spec.Recovery.Policy = 2, nil, true, "Automatic"
		c.create()
		w, old := c.startWriter(), c.Status.Members.Ready
		survivor := old[slices.IndexFunc(old, func(name string) bool { return c.pod(name).Spec.NodeName != "n2" })]
		run(c.T, "ip", "link", "set", "n2", "nomaster")
		c.awaitReason("NodeUnreachable")
		c.wantRecoveries(0)
		_, held := c.read(survivor, clientv3.WithSerializable())
		w.excuseAfter(held)
		run(c.T, "kubectl", "taint", "node", "n2", corev1.TaintNodeOutOfService+":NoExecute")
		c.await("serving again", func() bool { return c.Status.Recoveries == 1 && c.Status.ReadyMembers > 0 })

		run(c.T, "ip", "link", "set", "n2", "master", "lan")
		run(c.T, "kubectl", "taint", "node", "n2", corev1.TaintNodeOutOfService+"-")
		c.awaitReady("growing back")
		w.check()
		c.wantRecoveries(1)
	})
}

// The node does not come back, so this test is the last of the last file.
func TestNodeDeleted(t *testing.T) {
	c := &cluster{t, example[api.EtcdCluster]("cluster-tls-s3.yaml")}
	c.Namespace, c.Spec.Repository, c.Spec.Size = newNamespace(t), "localhost/keelson", 1
	c.Spec.Backup.S3, c.Spec.Recovery.AfterSecond = new(s3At(bucket)), new(int32(0))
	c.Spec.Pod.NodeSelector = map[string]string{corev1.LabelHostname: "n2"}
	c.create()
	c.await("a backup", func() bool { return c.Status.LastBackup != nil })
	run(c.T, "ip", "link", "set", "n2", "nomaster")
	c.awaitReason("NodeUnreachable")
	c.patch(`{"pod": {"nodeSelector": null}}`)
	c.awaitReason("NodeUnreachable")
	c.wantRecoveries(0)
	run(c.T, "kubectl", "delete", "node", "n2")
	c.awaitRecovery(1)
}
