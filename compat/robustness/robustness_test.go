//go:build slow

package robustness

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/tests/v3/framework/e2e"
	"go.etcd.io/etcd/tests/v3/robustness/client"
	"go.etcd.io/etcd/tests/v3/robustness/identity"
	"go.etcd.io/etcd/tests/v3/robustness/report"
	"go.etcd.io/etcd/tests/v3/robustness/traffic"
	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/keelson/keelson/internal/must"
)

var faultCount = flag.Int("faults", 3, "faults in each run")

// outage is long enough for an election.
const outage = 1500 * time.Millisecond

// A fault strikes a member, and has been undone when it returns.
type fault func(t *testing.T, c *cluster, victim int)

func killing(all bool) fault {
	return func(t *testing.T, c *cluster, victim int) {
		victims := c.members
		if !all {
			victims = victims[victim : victim+1]
		}
		for _, m := range victims {
			m.kill(t)
		}
		time.Sleep(rand.N(outage))
		for _, m := range victims {
			m.start()
		}
	}
}

func pause(_ *testing.T, c *cluster, victim int) {
	c.members[victim].signal(syscall.SIGSTOP)
	time.Sleep(outage)
	c.members[victim].signal(syscall.SIGCONT)
}

func cutting(cut func(victim, from, to int) bool) fault {
	return func(_ *testing.T, c *cluster, victim int) {
		c.partition(func(from, to int) bool { return cut(victim, from, to) })
		time.Sleep(outage)
		c.partition(nil)
	}
}

func TestRobustness(t *testing.T) {
	faults := map[string]fault{
		"kill":     killing(false),
		"kill-all": killing(true),
		"pause":    pause,
		"isolate":  cutting(func(victim, from, to int) bool { return from == victim || to == victim }),
		"deafen":   cutting(func(victim, _, to int) bool { return to == victim }),
		"cut-link": cutting(func(victim, from, to int) bool { return from != (victim+1)%size && to != (victim+1)%size }),
	}
	for name, load := range map[string]traffic.Traffic{
		"put": traffic.EtcdPut, "put-delete-lease": traffic.EtcdPutDeleteLease, "kubernetes": traffic.Kubernetes,
	} {
		for faultName, fault := range faults {
			t.Run(name+"/"+faultName, func(t *testing.T) { run(t, load, fault) })
		}
	}
}

// endpoint is all that the traffic asks of a member.
type endpoint struct {
	e2e.EtcdProcess
	url string
}

func (e endpoint) EndpointsGRPC() []string { return []string{e.url} }

func run(t *testing.T, load traffic.Traffic, strike fault) {
	c := startCluster(t)
	c.awaitLeader(t)
	logger := zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel))
	reports := record(t, logger, c, load, strike)
	c.wantEqualHashes(t, report.OperationsMaxRevision(reports))
	for _, m := range c.members {
		m.kill(t)
	}
	persisted := persistedRequests(t, c)
	result := validate.ValidateAndReturnVisualize(logger, validate.Config{ExpectRevisionUnique: load.ExpectUniqueRevision()}, reports, persisted, 5*time.Minute)
	for check, r := range map[string]validate.Result{
		"assumptions": result.Assumptions, "linearization": result.Linearization.Result, "watch": result.Watch, "serializable": result.Serializable,
	} {
		if r.Status != validate.Success { // One that was skipped has no status.
			t.Errorf("%s: %q", check, r)
		}
	}
	var operations, events int
	for _, r := range reports {
		operations, events = operations+len(r.KeyValue), events+r.WatchEventCount()
	}
	t.Logf("%d operations, %d of them in the log, and %d watch events", operations, len(persisted), events)
}

// record runs the traffic through the faults. The first of every two strikes the leader.
func record(t *testing.T, logger *zap.Logger, c *cluster, load traffic.Traffic, strike fault) []report.ClientReport {
	began, ids := time.Now(), identity.NewIDProvider()
	clients, watchers := client.NewSet(ids, began), client.NewSet(ids, began)
	defer clients.Close()
	defer watchers.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	lastRevision, watched := make(chan int64, 1), make(chan error, 1)
	go func() {
		watched <- client.CollectClusterWatchEvents(ctx, client.CollectClusterWatchEventsParam{Lg: logger, Endpoints: c.urls(), MaxRevisionChan: lastRevision, ClientSet: watchers})
	}()
	injected := make(chan report.FailpointInjection, 1)
	go func() {
		defer close(injected)
		time.Sleep(2 * time.Second)
		start := time.Since(began)
		for i := range *faultCount {
			strike(t, c, (c.awaitLeader(t)+i%2)%size)
			c.awaitLeader(t)
			time.Sleep(time.Second)
		}
		injected <- report.FailpointInjection{Start: start, End: time.Since(began)}
	}()

	cluster := &e2e.EtcdProcessCluster{}
	for _, url := range c.urls() {
		cluster.Procs = append(cluster.Procs, endpoint{url: url})
	}
	profile := traffic.Profile{KeyValue: &traffic.KeyValueMedium, Watch: &traffic.WatchDefault, Compaction: &traffic.CompactionDefault}
	lastRevision <- report.OperationsMaxRevision(traffic.SimulateTraffic(ctx, t, logger, cluster, profile, load, injected, clients))
	must.Pass(t, <-watched)
	return slices.Concat(clients.Reports(), watchers.Reports())
}

// awaitLeader returns the leader's position once every member follows it.
func (c *cluster) awaitLeader(t *testing.T) int {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var ids, leaders []uint64
		for _, url := range c.urls() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if status, err := c.client.Status(ctx, url); err == nil {
				ids, leaders = append(ids, status.Header.MemberId), append(leaders, status.Leader)
			}
			cancel()
		}
		if len(ids) == size && len(slices.Compact(leaders)) == 1 && leaders[0] != 0 {
			return slices.Index(ids, leaders[0])
		}
	}
	t.Error("the members agree on no leader")
	return 0
}

func (c *cluster) wantEqualHashes(t *testing.T, revision int64) {
	var hashes []uint32
	for _, url := range c.urls() { // Each has sent a watcher that revision.
		hash, err := c.client.HashKV(t.Context(), url, revision)
		must.Pass(t, err)
		hashes = append(hashes, hash.Hash)
	}
	if len(slices.Compact(slices.Clone(hashes))) != 1 {
		t.Errorf("the members' hashes at revision %d are %v", revision, hashes)
	}
}
