//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// A cluster is `keelson store`, or etcd. The embedded client talks to the leader.
type cluster struct {
	group
	*clientv3.Client
	urls []string
	each []*clientv3.Client
}

var (
	dataRoot  string
	apart     bool          // Each member gets a network namespace, on a bridge.
	peerDelay time.Duration // One way, between members.
)

func stores(n int, flags ...string) *cluster {
	c, initial := &cluster{}, ""
	host := func(i int) string {
		if apart {
			return fmt.Sprintf("10.77.0.%d", i+1)
		}
		return "127.0.0.1"
	}
	advertised := func(i int) string {
		if peerDelay > 0 {
			return fmt.Sprintf("http://%s:%d", host(i), 12381+i*10)
		}
		return fmt.Sprintf("http://%s:%d", host(i), 12380+i*10)
	}
	for i := range n {
		initial += fmt.Sprintf(",m%d=%s", i, advertised(i))
	}
	if dataRoot == "" {
		dataRoot = dir
	}
	if apart { // /run is private to this mount namespace, so the names are too.
		sh("mount -t tmpfs none /run; ip link add br0 type bridge; ip addr add 10.77.0.100/24 dev br0; ip link set br0 up")
	}
	for i := range n {
		args := append([]string{}, launcher...)
		if apart {
			sh(fmt.Sprintf(`i=%d; ip netns add m$i; ip link add v$i type veth peer name eth0 netns m$i; ip link set v$i master br0 up
ip -n m$i addr add %s/24 dev eth0; ip -n m$i link set eth0 up; ip -n m$i link set lo up`, i, host(i)))
			args = append(args, "ip", "netns", "exec", fmt.Sprint("m", i))
		}
		if *ref {
			args = append(args, *peers+"/etcd")
		} else {
			args = append(args, *keelson, "store")
		}
		url, peer := fmt.Sprintf("http://%s:%d", host(i), 12379+i*10), fmt.Sprintf("http://%s:%d", host(i), 12380+i*10)
		c.urls = append(c.urls, url)
		c.group = append(c.group, start(fmt.Sprint("m", i), append(append(args, "--name", fmt.Sprint("m", i), "--data-dir", fmt.Sprint(dataRoot, "/m", i), "--enable-pprof",
			"--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", advertised(i), "--initial-cluster", initial[1:]), flags...)...))
	}
	time.Sleep(500 * time.Millisecond)
	for _, url := range c.urls {
		c.each = append(c.each, dial(url))
	}
	lead := c.leader()
	c.Client = c.each[lead]
	fetchProfile = func(seconds int) []byte {
		return fetch(fmt.Sprintf("%s/debug/pprof/profile?seconds=%d", c.urls[lead], seconds))
	}
	return c
}

func dial(urls ...string) *clientv3.Client {
	return must(clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop(), MaxCallSendMsgSize: 256 << 20}))
}

func within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(bg, d)
	time.AfterFunc(d, cancel)
	return ctx
}

func (c *cluster) leader() (index int) {
	if !until(time.Minute, func() bool {
		for i, client := range c.each {
			if !c.group[i].alive() {
				continue
			}
			s, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(within(time.Second), &pb.StatusRequest{})
			if index = i; err == nil && s.Leader == s.Header.MemberId {
				return true
			}
		}
		return false
	}) {
		fatal("FAILED: no leader:", c.group[0].tail(5))
	}
	return index
}

func fetch(url string) []byte {
	resp, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	b, _ := io.ReadAll(resp.Body)
	return b
}

func (c *cluster) health() string {
	fetch(c.urls[0] + "/debug/pprof/heap?gc=1")
	return describe(c.group, fetch(c.urls[0]+"/debug/pprof/heap?gc=1&debug=1"), fetch(c.urls[0]+"/debug/pprof/goroutine?debug=1"))
}

func (c *cluster) revision() int64 { return must(c.Get(bg, "none")).Header.Revision }

// fill writes keys k/00000000 and up, in transactions of 100. key maps a write to its key.
func (c *cluster) fill(n int, value string, key func(int) int) {
	each(0, n/100, 8, func(b int) {
		ops := make([]clientv3.Op, 100)
		for j := range ops {
			ops[j] = clientv3.OpPut(fmt.Sprintf("k/%08d", key(b*100+j)), value)
		}
		must(c.Txn(bg).Then(ops...).Commit())
	})
}

func same(i int) int { return i }

// beside runs a step while another client puts and gets a key, and reports how long that client waited.
func (c *cluster) beside(name string, ops int, work func()) cost {
	other := dial(c.Endpoints()...)
	defer func() { _ = other.Close() }()
	must(other.Get(bg, "probe"))
	var failed int
	stop := meanwhile(20*time.Millisecond, func() {
		if _, err := other.Put(within(30*time.Second), "probe", "x"); err != nil {
			failed++
		}
	})
	spent := c.step(name, ops, work)
	note("another client's puts: %v, failed=%d", stop(), failed)
	return spent
}
