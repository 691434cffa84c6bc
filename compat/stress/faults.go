//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A ledger holds what each key may be: the last acknowledged state, and the unanswered writes since. 0 is absent.
type ledger struct {
	mu     sync.Mutex
	may    map[string][]uint32
	acks   int
	errors map[string]int
	last   time.Time
	gap    time.Duration
}

func newLedger() *ledger {
	return &ledger{may: map[string][]uint32{}, errors: map[string]int{}, last: time.Now()}
}
func sum(value string) uint32 { return crc32.ChecksumIEEE([]byte(value)) }

func (l *ledger) record(key string, state uint32, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failure != "" {
		l.errors[failure[:min(len(failure), 110)]]++
		if l.may[key] == nil {
			l.may[key] = []uint32{0}
		}
		l.may[key] = append(l.may[key], state)
		return
	}
	l.may[key], l.acks, l.gap, l.last = []uint32{state}, l.acks+1, max(l.gap, time.Since(l.last)), time.Now()
}

func (l *ledger) wrong(found map[string]uint32) (n int) {
	for key, states := range l.may {
		good := false
		for _, s := range states {
			good = good || s == found[key]
		}
		if !good {
			n++
		}
	}
	return n
}

func smallDisk(mib int) string {
	ok(os.Mkdir(dir+"/small", 0o700))
	ok(syscall.Mount("none", dir+"/small", "tmpfs", 0, fmt.Sprintf("size=%dm", mib)))
	return dir + "/small"
}

// fillDisk takes all that is free, again and again, for a while.
func fillDisk(root string, d time.Duration) {
	f := must(os.Create(root + "/filler"))
	var size int64
	take := func() {
		for _, block := range []int64{8 << 20, 64 << 10} {
			for size < 1<<30 && syscall.Fallocate(int(f.Fd()), 0, size, block) == nil {
				size += block
			}
		}
	}
	take()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		take()
	}
	_ = f.Close()
	_ = os.Remove(f.Name())
}

func init() {
	// -mode is kill, killall, stop, partition or disk. Puts, deletes, compactions and a watch run throughout.
	scenarios["store-faults"] = func() {
		if apart = *mode == "partition"; *mode == "disk" {
			dataRoot = smallDisk(200 * or(members, 3))
		}
		c, l, rounds := stores(or(members, 3)), newLedger(), or(size, 10)
		all, text := dial(c.urls...), noise(300000)
		var over atomic.Bool
		var wg sync.WaitGroup
		var gaps, events, stale atomic.Int64
		go func() { // Each revision changes a key, so a watch of all must see each once.
			for next := int64(2); !over.Load(); time.Sleep(50 * time.Millisecond) {
				for r := range all.Watch(clientv3.WithRequireLeader(bg), "", clientv3.WithPrefix(), clientv3.WithRev(next)) {
					next = max(next, r.CompactRevision)
					for _, e := range r.Events {
						if events.Add(1); e.Kv.ModRevision != next {
							gaps.Add(1)
						}
						next = e.Kv.ModRevision + 1
					}
				}
			}
		}()
		for w := range 12 {
			wg.Go(func() {
				client := dial(c.urls[w%len(c.urls)])
				doubted := map[string]bool{} // A write that got no answer may land late, so its key is left alone.
				for i := 0; !over.Load(); i++ {
					key, value := fmt.Sprintf("w%d/%d", w, rand.IntN(300)+len(doubted)), fmt.Sprint(i, text[:rand.IntN(4000)])
					var err error
					if doubted[key] {
						continue
					} else if i%100 == 99 {
						value += text
					}
					if i%10 == 5 {
						value = ""
						_, err = client.Delete(within(3*time.Second), key)
					} else {
						_, err = client.Put(within(3*time.Second), key, value)
					}
					if err != nil {
						doubted[key] = true
						l.record(key, sum(value), err.Error())
						time.Sleep(100 * time.Millisecond)
						continue
					}
					l.record(key, sum(value), "")
					if i%10 == 0 { // Read it back through another member.
						if r, err := c.each[(w+1)%len(c.each)].Get(within(200*time.Millisecond), key); err == nil && (r.Count != 1 || string(r.Kvs[0].Value) != value) {
							stale.Add(1)
						}
					}
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
		stop := meanwhile(time.Second, func() {
			if r, err := all.Get(within(time.Second), "none"); err == nil {
				_, _ = all.Compact(within(time.Second), max(1, r.Header.Revision-1500))
			}
		})
		died := 0
		for r := range rounds {
			time.Sleep(time.Duration(1500+rand.IntN(1500)) * time.Millisecond)
			victim := c.leader()
			if r%3 == 2 {
				victim = rand.IntN(len(c.group))
			}
			switch *mode {
			case "kill":
				c.group[victim].kill()
				time.Sleep(time.Duration(rand.IntN(1500)) * time.Millisecond)
				if c.group[victim].start(); r%4 == 3 { // Again, in the middle of its start.
					time.Sleep(time.Duration(50+rand.IntN(200)) * time.Millisecond)
					c.group[victim].kill()
					c.group[victim].start()
				}
			case "killall":
				for _, p := range c.group {
					p.signal(syscall.SIGKILL)
				}
				for _, p := range c.group {
					p.kill()
					p.start()
				}
			case "stop":
				c.group[victim].signal(syscall.SIGSTOP)
				time.Sleep(3 * time.Second)
				c.group[victim].signal(syscall.SIGCONT)
			case "partition": // Clients still reach it. In odd rounds it is cut off from one member only.
				routes := func(verb string) {
					for other := range c.group {
						if other != victim && (r%2 == 0 || other == (victim+1)%len(c.group)) {
							sh(fmt.Sprintf("ip -n m%d route %s 10.77.0.%d/32 via 10.77.0.200", victim, verb, other+1))
						}
					}
				}
				routes("add")
				time.Sleep(4 * time.Second)
				routes("del")
			case "disk":
				fillDisk(dataRoot, 12*time.Second)
			}
			for _, p := range c.group {
				if !p.alive() {
					died++
					note("a member ended by itself: %s", p.tail(3))
					p.start()
				}
			}
		}
		healed := time.Now()
		works := until(time.Minute, func() bool { _, err := all.Put(within(2*time.Second), "end", ""); return err == nil })
		note("writes work again: %v, after %v", works, time.Since(healed).Round(time.Millisecond))
		time.Sleep(2 * time.Second)
		over.Store(true)
		wg.Wait()
		stop()
		wrong, views := 0, []map[string]uint32{}
		for _, url := range c.urls {
			found := map[string]uint32{}
			for _, kv := range must(dial(url).Get(within(time.Minute), "w", clientv3.WithPrefix())).Kvs {
				found[string(kv.Key)] = sum(string(kv.Value))
			}
			wrong, views = wrong+l.wrong(found), append(views, found)
		}
		note("errors: %v", l.errors)
		figure("%d rounds, %d acknowledged, %d lost or wrong, %d stale reads, %d gaps in %d events, members equal=%v, %d ended by themselves, longest pause %v",
			rounds, l.acks, wrong, stale.Load(), gaps.Load(), events.Load(), maps.Equal(views[0], views[len(views)-1]), died, l.gap.Round(time.Millisecond))
	}
	// -mode is kill or disk. ConfigMaps and NodePort Services are written throughout.
	scenarios["plane-faults"] = func() {
		if *mode == "disk" {
			ok(os.Symlink(smallDisk(200), dir+"/plane"))
		}
		p, l, rounds := up(false), newLedger(), or(size, 10)
		ns := p.namespace("a", "")
		var over atomic.Bool
		var wg sync.WaitGroup
		for w := range 8 {
			wg.Go(func() {
				for i := 0; !over.Load(); i++ {
					name, value := fmt.Sprintf("w%d-%d", w, i), noise(1+rand.IntN(4000))
					path, body := ns+"/configmaps", configMap(name, value, "")
					if w < 2 && i < 1200 {
						path, value, body = ns+"/services", "service", fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"type":"NodePort","ports":[{"port":80}]}}`, name)
					}
					if code, b := p.do("POST", path, body); code == 201 {
						l.record(name, sum(value), "")
						time.Sleep(10 * time.Millisecond)
					} else {
						if code == 0 {
							b = nil
						}
						l.record(name, sum(value), fmt.Sprint(code, " ", message(b)))
						time.Sleep(100 * time.Millisecond)
					}
				}
			})
		}
		for r := range rounds {
			time.Sleep(time.Duration(1000+rand.IntN(1500)) * time.Millisecond)
			if *mode == "disk" {
				fillDisk(dir+"/small", 5*time.Second)
				if !p.group[0].alive() {
					note("it ended by itself: %s", p.group[0].tail(3))
				} else if r%2 == 0 {
					continue
				}
			}
			p.group[0].kill()
			p.group[0].start()
			p.ready()
		}
		time.Sleep(3 * time.Second)
		over.Store(true)
		wg.Wait()
		found, taken, doubled := map[string]uint32{}, map[string]bool{}, 0
		for _, resource := range []string{"/configmaps", "/services"} {
			var list struct {
				Items []struct {
					Metadata struct{ Name string }
					Data     struct{ V string }
					Spec     struct {
						ClusterIP string
						Ports     []struct{ NodePort int }
					}
				}
			}
			ok(json.Unmarshal(p.want("GET", ns+resource, ""), &list))
			for _, o := range list.Items {
				if found[o.Metadata.Name] = sum(o.Data.V); o.Spec.ClusterIP != "" {
					found[o.Metadata.Name] = sum("service")
					for _, held := range []string{o.Spec.ClusterIP, fmt.Sprint(o.Spec.Ports[0].NodePort)} {
						if taken[held] {
							doubled++
						}
						taken[held] = true
					}
				}
			}
		}
		note("errors: %v", l.errors)
		figure("%d rounds, %d acknowledged, %d lost or wrong, %d addresses or ports given twice, last write %v ago", rounds, l.acks, l.wrong(found), doubled, time.Since(l.last).Round(time.Second))
	}
}

func message(b []byte) string {
	var status struct{ Message string }
	if json.Unmarshal(b, &status) != nil {
		return clip(strings.ReplaceAll(string(b), "\n", " "))
	}
	return clip(status.Message)
}
