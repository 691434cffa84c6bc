//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	crashPrefix = "/crash/"
	crashKeys   = 8
	lastKey     = crashPrefix + "last" // written once, when all is over
)

type crashTest struct {
	*cluster
	history
	outages []time.Duration
}

// storeCrash records a history while members are killed and paused, then kills
// them all at once and audits what they come back with.
func storeCrash(r *run) error {
	c, err := r.startStore(r.dir, 3)
	if err != nil {
		return err
	}
	t := &crashTest{cluster: c, history: history{began: time.Now()}}
	first := t.do(r.ctx, c.nodes[0].client, 10*time.Second, entry{verb: verbPut, key: crashPrefix + "first"})
	if !first.acked {
		return errors.New("the first write failed")
	}
	live := t.watchAll(first.after.rev)

	ctx, stopClients := context.WithCancel(r.ctx)
	var clients sync.WaitGroup
	for i := range 12 {
		clients.Go(func() { t.work(ctx, c.nodes[i%3].client) })
	}
	err = t.injectFaults()
	stopClients()
	clients.Wait()
	if err != nil {
		return err
	}

	for _, m := range c.nodes {
		for k := range crashKeys {
			if !t.do(r.ctx, m.client, 10*time.Second, entry{verb: verbGet, key: fmt.Sprint(crashPrefix, k)}).acked {
				return fmt.Errorf("%s doesn't answer after the faults", m.name)
			}
		}
	}
	last := t.do(r.ctx, c.nodes[0].client, 10*time.Second, entry{verb: verbPut, key: lastKey})
	if !last.acked {
		return errors.New("the last write failed")
	}
	logs := t.watchAll(first.after.rev)()
	return t.audit(logs, live(), first.after.rev, last.after.rev)
}

func (t *crashTest) work(ctx context.Context, client *clientv3.Client) {
	known := map[string]int64{}
	for n := 0; n < maxOps && ctx.Err() == nil; n++ {
		key := fmt.Sprint(crashPrefix, rand.IntN(crashKeys))
		verb := []verb{verbGet, verbGet, verbPut, verbSwap}[rand.IntN(4)]
		if verb == verbSwap && rand.IntN(2) == 0 { // give it a chance to win
			known[key] = t.do(ctx, client, 300*time.Millisecond, entry{verb: verbGet, key: key}).after.rev
		}
		known[key] = t.do(ctx, client, 300*time.Millisecond, entry{verb: verb, key: key, expect: known[key]}).after.rev
		time.Sleep(3 * time.Millisecond)
	}
}

// injectFaults strikes one healthy cluster after another.
func (t *crashTest) injectFaults() error {
	killLeader := func(leader, _ *node) error {
		killed := time.Now()
		leader.kill()
		if err := t.awaitWrite(leader); err != nil {
			return err
		}
		t.outages = append(t.outages, time.Since(killed))
		return t.boot(leader, nil)
	}
	killFollower := func(_, follower *node) error {
		follower.kill()
		t.sleep(500 * time.Millisecond)
		return t.boot(follower, nil)
	}
	pause := func(m *node, d time.Duration) error {
		m.signal(syscall.SIGSTOP)
		t.sleep(d)
		m.signal(syscall.SIGCONT)
		return nil
	}
	pauseLeader := func(leader, _ *node) error { return pause(leader, 2500*time.Millisecond) }
	pauseFollower := func(_, follower *node) error { return pause(follower, time.Second) }
	killEveryone := func(_, _ *node) error {
		var wg sync.WaitGroup
		for _, m := range t.nodes {
			wg.Go(m.kill)
		}
		wg.Wait()
		return t.bootAll(nil)
	}
	for _, fault := range []func(leader, follower *node) error{
		killLeader, killFollower, pauseLeader, killLeader, pauseFollower, killLeader, killEveryone,
	} {
		t.sleep(500 * time.Millisecond)
		i, _, err := t.leader()
		if err != nil {
			return err
		}
		if err := fault(t.nodes[i], t.nodes[(i+1+rand.IntN(2))%3]); err != nil {
			return err
		}
		if err := t.awaitHealthy(); err != nil {
			return err
		}
	}
	return nil
}

// awaitWrite sends the survivors a new write every 10 ms until one is
// acknowledged, so that the outage doesn't depend on a client's timeout.
func (t *crashTest) awaitWrite(dead *node) error {
	ctx, cancel := context.WithTimeout(t.ctx, 15*time.Second)
	defer cancel()
	acked := make(chan struct{})
	ack := sync.OnceFunc(func() { close(acked) })
	var probes sync.WaitGroup
	defer probes.Wait()
	for n := 0; ctx.Err() == nil; n++ {
		m := t.nodes[n%3]
		if m == dead {
			continue
		}
		probes.Go(func() {
			key := fmt.Sprint(crashPrefix, "probe-", t.serial.Add(1))
			if t.do(ctx, m.client, time.Second, entry{verb: verbPut, key: key}).acked {
				ack()
			}
		})
		select {
		case <-acked:
			cancel()
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
	return errors.New("no write succeeded within 15 s of killing the leader")
}

// watchAll watches every member from rev. The function it returns waits up to
// 10 s for the watchers to reach lastKey, and gives what each saw.
func (t *crashTest) watchAll(rev int64) func() [][]event {
	ctx, cancel := context.WithCancel(t.ctx)
	seen := make([][]event, len(t.nodes))
	var wg sync.WaitGroup
	for i, m := range t.nodes {
		wg.Go(func() {
			for resp := range m.client.Watch(ctx, crashPrefix, clientv3.WithPrefix(), clientv3.WithRev(rev)) {
				for _, ev := range resp.Events {
					kv := ev.GetKv()
					seen[i] = append(seen[i], event{string(kv.GetKey()), register{string(kv.GetValue()), kv.GetModRevision()}})
					if string(kv.GetKey()) == lastKey {
						return
					}
				}
			}
		})
	}
	return func() [][]event {
		defer cancel()
		defer time.AfterFunc(10*time.Second, cancel).Stop()
		wg.Wait()
		return seen
	}
}

// audit takes the members' logs, replayed at the end, and what live watchers saw.
func (t *crashTest) audit(logs, live [][]event, first, last int64) error {
	var acked, writes, gaps, duplicates, wrong int
	for _, e := range t.entries {
		if e.acked {
			acked++
		}
		if e.wrote {
			writes++
		}
	}
	for _, seen := range append(live, logs...) {
		g, d, w := auditWatch(seen, logs[0], first, last)
		gaps, duplicates, wrong = gaps+g, duplicates+d, wrong+w
	}
	verdict, lost := t.linearizable(logs[0]), t.lost(logs)
	t.addCount("ops.acked", acked)
	t.addCount("ops.acked_writes", writes)
	t.addCount("ops.unanswered", len(t.entries)-acked)
	t.addBool("linearizable", verdict == porcupine.Ok)
	t.addCount("stale_answers", t.stale)
	t.addCount("lost_writes", lost)
	t.addCount("watch.gaps", gaps)
	t.addCount("watch.duplicates", duplicates)
	t.addCount("watch.wrong", wrong)
	t.addMillis("outage.p50_ms", quantile(t.outages, 0.5))
	t.addMillis("outage.max_ms", quantile(t.outages, 1))
	switch {
	case verdict != porcupine.Ok || t.stale+lost+gaps+duplicates+wrong > 0:
		return fmt.Errorf("the history is not consistent (Porcupine: %s)", verdict)
	case writes < 200:
		return fmt.Errorf("%d acknowledged writes are too few to judge", writes)
	}
	return nil
}
