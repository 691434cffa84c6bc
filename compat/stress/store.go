//go:build linux

package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

func init() {
	prefix := clientv3.WithPrefix()
	scenarios["tiny-keys"] = func() {
		c, n := stores(or(members, 1)), or(size, 1000000)
		c.step("put, 16-byte values, 100 to a transaction", n, func() { c.fill(n, noise(16), func(i int) int { return i * 7919 % n }) })
		c.settle()
		note("%s", c.health())
		c.step("get", 5000, func() { each(0, 5000, 8, func(i int) { must(c.Get(bg, fmt.Sprintf("k/%08d", i*104729%n))) }) })
		c.step("page of 1,000 (us a key)", 20000, func() {
			each(0, 20, 1, func(i int) {
				must(c.Get(bg, fmt.Sprintf("k/%08d", i*1000), clientv3.WithRange("k0"), clientv3.WithLimit(1000)))
			})
		})
		c.beside("keys only, all", n, func() { must(c.Get(bg, "k/", prefix, clientv3.WithKeysOnly())) })
		c.beside("last key (descending, limit 1)", 1, func() { must(c.Get(bg, "k/", clientv3.WithLastKey()...)) })
		c.beside("hash", n, func() { must(c.HashKV(bg, c.Endpoints()[0], 0)) })
		c.beside("snapshot", n, func() { r := must(c.Snapshot(bg)); note("%d MiB", must(io.Copy(io.Discard, r))>>20); _ = r.Close() })
		if len(c.group) == 1 {
			c.group[0].kill()
			c.step("restart after kill -9", n, func() {
				c.group[0].start()
				until(2*time.Minute, func() bool { return strings.Contains(string(fetch(c.urls[0]+"/health")), "true") })
			})
			c.Client = dial(c.urls[0])
		}
		del := c.beside("delete the range", n, func() { _, err := c.Delete(bg, "k/", prefix); note("error: %v", err); c.settle() })
		c.beside("compact", n, func() { must(c.Put(bg, "x", "")); must(c.Compact(bg, c.revision())); c.settle() })
		time.Sleep(5 * time.Second)
		figure("%.1f us a deleted key; afterwards %s", del.us, c.health())
	}
	// A backup of n keys with values of c bytes, written in no order.
	scenarios["snapshot"] = func() {
		c, n := stores(1), or(size, 100000)
		c.step("fill", n, func() { c.fill(n, noise(or(workers, 2000)), func(i int) int { return i * 7919 % n }) })
		c.settle()
		var first time.Duration
		var bytes int64
		spent := c.beside("snapshot", n, func() {
			began, r := time.Now(), must(c.Snapshot(bg))
			defer func() { _ = r.Close() }()
			must(r.Read(make([]byte, 1)))
			first, bytes = time.Since(began), must(io.Copy(io.Discard, r))
		})
		figure("%v of CPU for %d MiB; first byte after %v of %v", spent.cpu, bytes>>20, first.Round(time.Millisecond), spent.wall.Round(time.Millisecond))
	}
	// What stays in memory once n keys have been deleted in one call, and compacted.
	scenarios["delete-residue"] = func() {
		c, n := stores(1), or(size, 300000)
		note("empty: %s", c.health())
		c.step("fill", n, func() { c.fill(n, noise(16), same) })
		note("full: %s", c.health())
		c.step("delete and compact", n, func() {
			_, _ = c.Delete(bg, "k/", prefix)
			until(time.Minute, func() bool { _, err := c.Put(bg, "x", ""); return err == nil })
			must(c.Compact(bg, c.revision()))
			c.settle()
		})
		note("at once: %s", c.health())
		each(0, 200, 1, func(i int) { must(c.Put(bg, "x", "")) })
		must(c.Compact(bg, c.revision()))
		time.Sleep(10 * time.Second)
		left := c.health()
		if *profile != "" {
			ok(os.WriteFile(os.TempDir()+"/stress-heap.pprof", fetch(c.urls[0]+"/debug/pprof/heap?gc=1"), 0o600))
		}
		figure("after 200 more puts and another compaction: %s", left)
	}
	// c clients watch a prefix of n keys, which is deleted in one call.
	scenarios["delete-watched"] = func() {
		c, n, watchers := stores(1), or(size, 100000), or(workers, 20)
		c.step("fill", n, func() { c.fill(n, noise(16), same) })
		var seen atomic.Int64
		for range watchers {
			w := dial(c.urls[0]).Watch(bg, "k/", prefix, clientv3.WithCreatedNotify())
			<-w
			go func() {
				for r := range w {
					seen.Add(int64(len(r.Events)))
				}
			}()
		}
		c.settle()
		spent := c.step("delete, until all have heard", n*watchers, func() {
			_, _ = c.Delete(bg, "k/", prefix)
			until(2*time.Minute, func() bool { return seen.Load() >= int64(n*watchers) })
		})
		figure("%v of CPU and a peak of %d MiB for %d events", spent.cpu, spent.peak, seen.Load())
	}
	scenarios["big-values"] = func() {
		c, n := stores(or(members, 1)), or(size, 500)
		value := noise(1 << 20)
		put := c.beside("put 1 MiB, 8 clients", n, func() { each(0, n, 8, func(i int) { must(c.Put(bg, fmt.Sprintf("k/%04d", i), value)) }) })
		note("%s", c.health())
		c.step("get", n, func() { each(0, n, 8, func(i int) { must(c.Get(bg, fmt.Sprintf("k/%04d", i))) }) })
		c.settle()
		last := c.step("last key (descending, limit 1)", 1, func() { must(c.Get(bg, "k/", clientv3.WithLastKey()...)) })
		c.settle()
		c.step("newest key (by revision, limit 1), 4 at once", 4, func() { each(0, 4, 4, func(int) { must(c.Get(bg, "k/", clientv3.WithLastRev()...)) }) })
		must(c.Delete(bg, "k/", prefix))
		must(c.Put(bg, "x", ""))
		must(c.Compact(bg, c.revision()))
		time.Sleep(5 * time.Second)
		note("deleted and compacted: %s", c.health())
		figure("%.0f us a put; the last key of %d MiB costs %.0f us and a peak of %d MiB", put.us, n, last.us, last.peak)
	}
	// One client keeps n leases of 10 s alive, as clientv3 does: on one stream. -mode follower talks to a follower.
	scenarios["keepalive"] = func() {
		c, n := stores(or(members, 3)), or(size, 10000)
		client := c.Client
		if *mode == "follower" {
			client = c.each[(c.leader()+1)%len(c.each)]
		}
		ids := make([]clientv3.LeaseID, n)
		c.step("grant", n, func() { each(0, n, 64, func(i int) { ids[i] = must(c.Grant(bg, 600)).ID }) })
		stream := must(pb.NewLeaseClient(client.ActiveConnection()).LeaseKeepAlive(bg))
		renew := c.step("renew, pipelined on one stream", n, func() {
			go func() {
				for _, id := range ids {
					_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(id)})
				}
			}()
			for range ids {
				must(stream.Recv())
			}
		})
		figure("%.0f us a renewal, %.0f a second on one stream", renew.us, float64(n)/renew.wall.Seconds())
	}
	// n leases of 10 s under clientv3's KeepAlive for 30 s. -c is the delay between members, one way, in ms. -mode follower talks to a follower.
	scenarios["keepalive-loss"] = func() {
		n := or(size, 2000)
		c := delayed(time.Duration(*workers) * time.Millisecond)
		if *mode == "follower" {
			c.Client = c.each[(c.leader()+1)%len(c.each)]
		}
		var lost atomic.Int64
		spent := c.step("keep alive for 30 s", n, func() {
			each(0, n, 64, func(i int) {
				id := must(c.Grant(bg, 10)).ID
				must(c.Put(bg, fmt.Sprint("k/", i), "", clientv3.WithLease(id)))
				answers := must(c.KeepAlive(bg, id))
				go func() {
					for range answers {
					}
					lost.Add(1)
				}()
			})
			time.Sleep(30 * time.Second)
		})
		left := must(c.Get(bg, "k/", prefix, clientv3.WithCountOnly())).Count
		figure("%d of %d leases expired although kept alive (the client gave up on %d); cpu %v", int64(n)-left, n, lost.Load(), spent.cpu)
	}
	scenarios["many-leases"] = func() {
		c, n := stores(or(members, 1)), or(size, 100000)
		c.step("grant, and put a key", n, func() {
			each(0, n, 128, func(i int) {
				must(c.Put(bg, fmt.Sprint("k/", i), "", clientv3.WithLease(must(c.Grant(bg, int64(or(workers, 60)))).ID)))
			})
		})
		note("%s", c.health())
		c.step("list them", 1, func() { note("%d", len(must(c.Leases(bg)).Leases)) })
		if len(c.group) > 1 {
			c.group[c.leader()].kill()
			c.step("elect another leader", 1, func() { c.Client = c.each[c.leader()]; must(c.KeepAliveOnce(bg, must(c.Grant(bg, 5)).ID)) })
		}
		var left int64
		spent := c.step("expire", n, func() {
			until(150*time.Second, func() bool {
				time.Sleep(time.Second)
				left = must(c.Get(bg, "k/", prefix, clientv3.WithCountOnly())).Count
				return left == 0
			})
		})
		figure("%.0f us an expiry, %d left; %s", spent.us, left, c.health())
	}
	// c watchers of quiet keys resume from a revision that is n changes old, as after a restart of their member.
	scenarios["old-watches"] = func() {
		c, n, watchers := stores(1), or(size, 100000), or(workers, 1000)
		from := c.revision() + 1
		c.step("history", n, func() { c.fill(n, noise(100), func(i int) int { return i % 10000 }) })
		each(0, watchers, 32, func(i int) { must(c.Put(bg, fmt.Sprint("quiet/", i), "x")) })
		c.settle()
		one := c.step("one watcher of all keys catches up", n, func() {
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			for seen, w := 0, c.Watch(ctx, "k/", prefix, clientv3.WithRev(from)); seen < n; {
				seen += len((<-w).Events)
			}
		})
		var done atomic.Int64
		live := c.Watch(bg, "live")
		stop := meanwhile(100*time.Millisecond, func() { must(c.Put(bg, "live", "")); <-live })
		spent := c.beside(fmt.Sprintf("%d watchers of one key each catch up", watchers), watchers, func() {
			each(0, watchers, watchers, func(i int) {
				if len((<-c.Watch(within(150*time.Second), fmt.Sprint("quiet/", i), clientv3.WithRev(from))).Events) == 1 {
					done.Add(1)
				}
			})
		})
		note("from a put to its event, for a current watch of the same client: %v", stop())
		figure("%v of CPU for %d of %d watchers over %d changes (one watcher of all: %v)", spent.cpu, done.Load(), watchers, n, one.cpu)
	}
	// n standing watches of prefixes; then a client opens one, writes, and closes it, over and over.
	scenarios["prefix-watches"] = func() {
		c, n := stores(1), or(size, 50000)
		c.step("open", n, func() {
			stream := must(pb.NewWatchClient(c.ActiveConnection()).Watch(bg))
			go func() {
				for i := range n {
					key := fmt.Sprintf("p/%08d", i*7919%n)
					_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key + "/"), RangeEnd: []byte(key + "0")}}})
				}
			}()
			for range n {
				must(stream.Recv())
			}
		})
		c.Watch(bg, "stay")
		spent := c.step("watch a prefix, put, cancel", 1000, func() {
			each(0, 1000, 1, func(i int) {
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				w := c.Watch(ctx, fmt.Sprintf("q/%d/", i), prefix)
				must(c.Put(bg, fmt.Sprintf("q/%d/x", i), ""))
				<-w
			})
		})
		c.beside("the client with all the watches leaves", n, func() { _ = c.Close(); c.settle() })
		figure("%.0f us a round beside %d watches", spent.us, n)
	}
	scenarios["small-calls"] = func() {
		c := stores(or(members, 1))
		var took latencies
		value := noise(256)
		one := c.step("put, one writer", 1000, func() { took = each(0, 1000, 1, func(i int) { must(c.Put(bg, fmt.Sprint("k/", i), value)) }) })
		note("%v", took)
		for _, writers := range []int{4, 8} {
			c.step(fmt.Sprintf("put, %d writers", writers), 3000, func() {
				note("%v", each(0, 3000, writers, func(i int) { must(c.Put(bg, fmt.Sprint("k/", i), value)) }))
			})
		}
		for _, clients := range []int{10, 300} {
			c.step(fmt.Sprintf("lock and unlock, %d clients", clients), 900, func() {
				each(0, clients, clients, func(int) {
					m := concurrency.NewMutex(must(concurrency.NewSession(c.Client)), "lock")
					for range 900 / clients {
						ok(m.Lock(bg))
						ok(m.Unlock(bg))
					}
				})
			})
		}
		http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 16
		b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
		gateway := func(verb, body string) {
			resp := must(http.Post(c.Endpoints()[0]+"/v3/kv/"+verb, "application/json", strings.NewReader(body)))
			_, _ = io.Copy(io.Discard, resp.Body)
			if _ = resp.Body.Close(); resp.StatusCode != 200 {
				fatal("FAILED: gateway", resp.Status)
			}
		}
		c.step("gateway put", 2000, func() {
			each(0, 2000, 8, func(i int) {
				gateway("put", fmt.Sprintf(`{"key":%q,"value":%q}`, b64(fmt.Sprint("k/", i)), b64(value)))
			})
		})
		c.step("gateway get", 2000, func() {
			each(0, 2000, 8, func(i int) { gateway("range", fmt.Sprintf(`{"key":%q}`, b64(fmt.Sprint("k/", i)))) })
		})
		c.step("gateway range of 3,000", 20, func() {
			each(0, 20, 1, func(int) { gateway("range", fmt.Sprintf(`{"key":%q,"range_end":%q}`, b64("k/"), b64("k0"))) })
		})
		figure("one writer: %.0f us, %v", one.us, took)
	}
	// Rounds of rewriting and compacting. Each leaves some cold keys behind, among the garbage.
	scenarios["store-churn"] = func() {
		c, rounds := stores(or(members, 1)), or(size, 12)
		value := noise(2000)
		for r := range rounds {
			c.step(fmt.Sprint("round ", r), 100000, func() {
				c.fill(100000, value, func(i int) int {
					if i%100 == 0 {
						return 20000 + r*1000 + i/100
					}
					return i % 20000
				})
				must(c.Compact(bg, c.revision()))
				c.settle()
			})
			note("%s dbSize=%d MiB", c.health(), must(c.Status(bg, c.urls[0])).DbSize>>20)
		}
		figure("%s", c.health())
	}
}
