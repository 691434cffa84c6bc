//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// cgroup is the one that capMemory has made, if any.
var cgroup string

// capMemory limits the servers that start after it. A cgroup is made below this program's own, whose limits so go on to hold.
func capMemory(mib int) {
	if !*inCgroup {
		launcher = []string{"prlimit", fmt.Sprint("--data=", mib<<20)}
		return
	}
	_, rest, found := strings.Cut(string(must(os.ReadFile("/proc/self/cgroup"))), ":memory:")
	if !found {
		fatal("FAILED: -cgroup needs the memory controller of cgroup v1")
	}
	own, _, _ := strings.Cut(rest, "\n")
	cgroup = must(os.MkdirTemp("/sys/fs/cgroup/memory"+own, "stress-"))
	ok(os.WriteFile(cgroup+"/memory.limit_in_bytes", fmt.Append(nil, mib<<20), 0))
	ok(os.WriteFile(cgroup+"/memory.swappiness", []byte("0"), 0))
	launcher = []string{"sh", "-ec", `echo $$ >"$0/cgroup.procs"; exec "$@"`, cgroup}
}

func init() {
	// Pods are created under a cap of n MiB until the server refuses them or ends. Then they are deleted.
	scenarios["memory-cap"] = func() {
		n := or(size, 400)
		capMemory(n)
		p := up(false)
		pods := p.namespace("a", "") + "/pods"
		var acks, refusals atomic.Int64
		fill := p.step("create until 2,000 are refused", 1, func() {
			for from := 0; from < 100000 && refusals.Load() < 2000 && p.group[0].alive(); from += 2000 {
				each(from, from+2000, 16, func(i int) {
					switch code, _ := p.do("POST", pods, pod(i, ""), protobuf); code {
					case http.StatusCreated:
						acks.Add(1)
					case http.StatusTooManyRequests:
						refusals.Add(1)
					}
				})
			}
		})
		if !p.group[0].alive() {
			fatal(fmt.Sprintf("FIGURE ended at %d acknowledged Pods under %d MiB", acks.Load(), n))
		}
		note("full: %s", p.health())
		if *mode == "restart" {
			p.group[0].kill()
			p.group[0].start()
			p.ready()
		}
		there := p.count(pods)
		p.step("list them", there, func() { p.drain(pods, protobuf) })
		p.step("delete them, and create again", there, func() {
			each(0, there, 16, func(i int) { p.do("DELETE", fmt.Sprintf("%s/pod-%06d?gracePeriodSeconds=0", pods, i), "", protobuf) })
			if !until(time.Minute, func() bool { code, _ := p.do("POST", pods, pod(0, ""), protobuf); return code == http.StatusCreated }) {
				fatal("FAILED: no Pod is taken after the deletion:", p.group[0].tail(5))
			}
		})
		time.Sleep(5 * time.Second)
		figure("%d Pods acknowledged and %d there under %d MiB, at a peak of %d; after their deletion %s", acks.Load(), there, n, fill.peak, p.health())
	}
	// Keys are put under a cap of n MiB until the member refuses them. Then they are deleted, at once if it lets them.
	scenarios["store-memory-cap"] = func() {
		n := or(size, 200)
		capMemory(n)
		c, keys := stores(1), 0
		key := func(i int) string { return fmt.Sprintf("k/%08d", i) }
		var refusal error
		fill := c.step("put until refused", 1, func() {
			for ; refusal == nil; keys += 100 {
				ops := make([]clientv3.Op, 100)
				for i := range ops {
					ops[i] = clientv3.OpPut(key(keys+i), "x")
				}
				_, refusal = c.Txn(within(time.Minute)).Then(ops...).Commit()
			}
		})
		note("%v: %s", refusal, c.health())
		_, err := c.Get(within(time.Minute), "k/", clientv3.WithPrefix())
		note("read all: %v", err)
		_, err = c.Delete(within(time.Minute), "k/", clientv3.WithPrefix())
		note("delete all: %v", err)
		c.step("delete and compact in parts, and put again", keys, func() {
			for from := 0; err != nil && from < keys-100; from += 5000 {
				must(c.Compact(bg, must(c.Delete(within(time.Minute), key(from), clientv3.WithRange(key(from+5000)))).Header.Revision, clientv3.WithCompactPhysical()))
			}
			if !until(time.Minute, func() bool { _, err := c.Put(bg, "new", ""); return err == nil }) {
				fatal("FAILED: no key is taken after the deletion:", c.group[0].tail(5))
			}
		})
		time.Sleep(5 * time.Second)
		figure("%d keys under %d MiB, at a peak of %d; after their deletion %s", keys-100, n, fill.peak, c.health())
	}
}
