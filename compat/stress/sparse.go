//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A trickle makes an API server's calls, one at a time and with a pause after each, so that no two share a wake-up or a sync.
type trickle struct {
	*cluster
	random    *rand.Rand
	text      string
	revisions map[string]int64
}

const resources = 100

// prefix favours the first resources, as Pods, Leases and Events get most of a cluster's writes.
func (t *trickle) prefix() string {
	return fmt.Sprintf("/registry/resource-%02d/", t.random.IntN(1+t.random.IntN(1+t.random.IntN(resources))))
}

func (t *trickle) key() string { return fmt.Sprint(t.prefix(), "namespace/object-", t.random.IntN(40)) }

// write creates, updates or deletes an object. One in 500 is up to 1 MB, and the others up to 8 KB.
func (t *trickle) write() {
	key, largest := t.key(), 8000
	if t.random.IntN(500) == 0 {
		largest = len(t.text)
	}
	op, deletes := clientv3.OpPut(key, t.text[:200+t.random.IntN(1+t.random.IntN(largest-200))]), t.revisions[key] > 0 && t.random.IntN(4) == 0
	if deletes {
		op = clientv3.OpDelete(key)
	}
	resp := must(t.Txn(within(time.Minute)).If(clientv3.Compare(clientv3.ModRevision(key), "=", t.revisions[key])).Then(op).Else(clientv3.OpGet(key)).Commit())
	if t.revisions[key] = resp.Header.Revision; deletes {
		delete(t.revisions, key)
	}
}

func (t *trickle) read() {
	if t.random.IntN(10) == 0 {
		must(t.Get(within(time.Minute), t.prefix(), clientv3.WithPrefix(), clientv3.WithLimit(500)))
	} else {
		must(t.Get(within(time.Minute), t.key()))
	}
}

func (t *trickle) run(name string, calls int, call func(i int)) cost {
	return t.step(name, calls, func() {
		for i := range calls {
			call(i)
			time.Sleep(2 * time.Millisecond)
		}
	})
}

func init() {
	// The store of a small cluster: a connection and a watch for each resource, n writes, n reads and then both, with compactions.
	scenarios["sparse"] = func() {
		t, n := &trickle{stores(or(members, 1)), rand.New(rand.NewPCG(1, 1)), noise(1000000), map[string]int64{}}, or(size, 5000)
		for i := range resources {
			events := dial(t.Endpoints()...).Watch(clientv3.WithRequireLeader(bg), fmt.Sprintf("/registry/resource-%02d/", i), clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithProgressNotify())
			go func() {
				for range events {
				}
			}()
		}
		write := t.run("write", n, func(int) { t.write() })
		read := t.run("read", n, func(int) { t.read() })
		keepFrom := t.revision()
		both := t.run("write, read and compact", n, func(i int) {
			switch {
			case i%1000 == 999:
				must(t.Compact(bg, keepFrom))
				keepFrom = t.revision()
			case i%2 == 0:
				t.write()
			default:
				t.read()
			}
		})
		time.Sleep(3 * time.Second)
		idle := t.step("an idle second", 5, func() { time.Sleep(5 * time.Second) })
		figure("%.0f us a write, %.0f us a read, %.0f us an idle second; peak %d MiB, of which %d are mapped; %s",
			write.us, read.us, idle.us, max(write.peak, read.peak, both.peak), both.mapped, t.health())
	}
}
