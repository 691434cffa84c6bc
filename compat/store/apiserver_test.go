//go:build slow

package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// TestAPIServerOutlivesLeaders installs the platform through the real kube-apiserver, and kills the store's leader during three of its files.
func TestAPIServerOutlivesLeaders(t *testing.T) {
	members := startCluster(t, 3)
	p := harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, members[0].url+","+members[1].url+","+members[2].url)
	var all strings.Builder
	manifests := harness.Platform(t)
	for i, m := range manifests {
		all.WriteString("\n---\n" + m.YAML)
		if i%(len(manifests)/3) != 1 {
			p.Install(m)
			continue
		}
		leader := members[leaderOf(t, members)]
		apply := p.Command("kubectl", "apply", "--server-side", "-f", "-")
		apply.Stdin = strings.NewReader(m.YAML)
		applying := harness.Start(t, apply)
		applying.AwaitOutput("serverside-applied")
		leader.Kill()
		p.Install(m) // The writes that were on their way through the leader may have failed, as they would on etcd.
		leader.start(t)
		leader.AwaitOutput("ready to serve client requests")
	}
	if found := strings.Count(p.KubectlWith(all.String(), "get", "-f", "-", "-o", "name"), "\n"); found != 666 {
		t.Errorf("found %d objects, want 666", found)
	}
	wantEqualHashes(t, members)
}

// TestAPIServerGetsPastTheQuota fills the store through the real kube-apiserver. Deleting is all that its user has to do.
func TestAPIServerGetsPastTheQuota(t *testing.T) {
	store := startCluster(t, 1, "--quota-backend-bytes=4000000")[0]
	p := harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.url, "--etcd-compaction-interval=3s")
	create := func() error {
		kubectl := p.Command("kubectl", "create", "-f", "-")
		kubectl.Stdin = strings.NewReader("---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: filler-}, data: {text: " + strings.Repeat("x", 900_000) + "}}")
		if output, err := kubectl.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	var refusal error
	for created := 0; refusal == nil && created < 10; created++ {
		refusal = create()
	}
	if refusal == nil || !strings.Contains(refusal.Error(), "database space exceeded") {
		t.Fatalf("past the quota: %v", refusal)
	}
	p.Kubectl("delete", "configmaps", "--all")
	harness.Eventually(t, "writes resume", create)
}
