//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Input past each limit of docs/limits.md, under a cap of 1.5 GiB. -mode picks the cases whose name has that text.
func init() {
	capped := []string{"prlimit", fmt.Sprint("--data=", 1536<<20)}
	scenarios["plane-limits"] = func() {
		launcher = capped
		p := up(false)
		ns, r := p.namespace("a", ""), strings.Repeat
		p.post(ns+"/configmaps", configMap("c", "", ""))
		var worst cost
		try := func(name, method, path, body string, headers ...string) {
			if !strings.Contains(name, *mode) {
				return
			}
			var answer string
			c := p.step(name, 1, func() {
				client := &http.Client{Transport: &http.Transport{TLSClientConfig: p.tls.Clone()}}
				resp, err := p.send(within(90*time.Second), client, method, path, body, headers...)
				if answer = fmt.Sprint(err); err == nil {
					b, _ := io.ReadAll(resp.Body)
					answer = fmt.Sprintf("%d, %d bytes: %s", resp.StatusCode, len(b), message(b))
				}
			})
			note("%s", clip(answer))
			worst.cpu, worst.peak = max(worst.cpu, c.cpu), max(worst.peak, c.peak)
		}
		const yaml = "Content-Type: application/yaml"
		cms := ns + "/configmaps"
		try("headers of 1.1 MiB", "GET", cms, "", "X-Big: "+r("x", 1150000))
		try("body of 3.1 MiB", "POST", cms, configMap("d", r("x", 3250000), ""))
		try("body of 100 MiB", "POST", cms, configMap("d", r("x", 100<<20), ""))
		try("object of 2 MiB", "POST", ns+"/pods", strings.Replace(pod(0, ""), "--listen", r("x", 2<<20), 1))
		try("JSON nested 501", "POST", cms, `{"metadata":{"name":"d"},"x":`+r("[", 501)+r("]", 501)+`}`)
		try("JSON nested 1,000,000", "POST", cms, `{"x":`+r("[", 1000000)+r("]", 1000000)+`}`)
		try("YAML nested 100,000", "POST", cms, `x: `+r("[", 100000)+r("]", 100000), yaml)
		try("YAML aliases of 1 GB", "POST", cms, "metadata: {name: d}\nx: &a "+r("x", 1000000)+"\ny: ["+r("*a,", 1000)+"]", yaml)
		try("YAML list of 1.4 million items (within the limit)", "POST", cms, "metadata: {name: d}\nx: ["+r("0,", 1400000)+"]", yaml)
		try("quantity of 1,025 digits", "POST", ns+"/pods", strings.Replace(pod(0, ""), "100m", r("1", 1025), 1))
		try("quantity 1e999999999", "POST", ns+"/pods", strings.Replace(pod(0, ""), "100m", "1e999999999", 1))
		try("JSON patch of 10,001", "PATCH", cms+"/c", "["+repeat(10001, func(int) string { return `{"op":"add","path":"/data/a","value":"b"}` })+"]", "Content-Type: application/json-patch+json")
		try("100,000 bad labels", "POST", cms, configMap("d", "", `,"labels":{`+repeat(100000, func(i int) string { return fmt.Sprintf(`"-%d":"-"`, i) })+"}"))
		try("100,000 empty containers", "POST", ns+"/pods", `{"metadata":{"name":"d"},"spec":{"containers":[`+repeat(100000, func(int) string { return "{}" })+`]}}`)
		p.post(rbac+"/clusterroles", `{"metadata":{"name":"maker"},"rules":[{"apiGroups":["rbac.authorization.k8s.io"],"resources":["clusterroles"],"verbs":["create"]}]}`)
		p.post(rbac+"/clusterrolebindings", `{"metadata":{"name":"maker"},"roleRef":{"kind":"ClusterRole","name":"maker"},"subjects":[{"kind":"User","name":"u"}]}`)
		names := repeat(1000, func(i int) string { return fmt.Sprintf(`"a%d"`, i) })
		try("role of 10^9 permissions", "POST", rbac+"/clusterroles", fmt.Sprintf(`{"metadata":{"name":"d"},"rules":[{"apiGroups":[%s],"resources":[%s],"verbs":[%s]}]}`, names, names, names), "Impersonate-User: u")
		closed := func(name string, conn net.Conn) {
			began := time.Now()
			_ = conn.SetDeadline(began.Add(50 * time.Second))
			b, err := io.ReadAll(conn)
			note("%s: ended after %v, %q, %v", name, time.Since(began).Round(time.Second), clip(string(b[:min(len(b), 40)])), err)
		}
		each(0, 3, 3, func(i int) {
			if *mode != "" {
				return
			}
			switch i {
			case 0:
				closed("no handshake", must(net.Dial("tcp", "127.0.0.1:6443")))
			case 1:
				closed("half the headers", p.raw("GET /api HTTP/1.1\r\nHo"))
			case 2:
				closed("half a body, ?timeout=2s", p.raw("POST "+cms+"?timeout=2s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 1000\r\n\r\n{"))
			}
		})
		figure("alive=%v, most CPU %v, highest peak %d MiB", p.group[0].alive(), worst.cpu, worst.peak)
	}
	scenarios["store-limits"] = func() {
		launcher = capped
		c, r := stores(1, "--quota-backend-bytes=50000000"), strings.Repeat
		try := func(name string, do func() error) {
			if !strings.Contains(name, *mode) {
				return
			}
			var err error
			c.step(name, 1, func() { err = do() })
			note("%s", clip(fmt.Sprint(err)))
		}
		for _, n := range []int{1600000, 2200000, 100 << 20} {
			try(fmt.Sprint("put of ", n), func() error { _, err := c.Put(within(20*time.Second), "k", r("x", n)); return err })
		}
		try("transaction of 129", func() error {
			ops := make([]clientv3.Op, 129)
			for i := range ops {
				ops[i] = clientv3.OpGet("k")
			}
			_, err := c.Txn(bg).Then(ops...).Commit()
			return err
		})
		try("JSON of 50 MB", func() error {
			resp, err := http.Post(c.urls[0]+"/v3/kv/put", "application/json", strings.NewReader(`{"key":"aw==","value":"`+r("x", 50000000)+`"}`))
			if err != nil {
				return err
			}
			b, _ := io.ReadAll(resp.Body)
			return fmt.Errorf("%s %s", resp.Status, b)
		})
		try("second learner", func() error {
			must(c.MemberAddAsLearner(bg, []string{"http://127.0.0.1:12401"}))
			_, err := c.MemberAddAsLearner(bg, []string{"http://127.0.0.1:12402"})
			return err
		})
		try("262,145 watches on a stream", func() error {
			stream := must(pb.NewWatchClient(dial(c.urls[0]).ActiveConnection()).Watch(within(4 * time.Minute)))
			go func() {
				for i := range 262145 {
					_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: fmt.Append(nil, i)}}})
				}
			}()
			for i := range 262145 {
				if answer, err := stream.Recv(); err != nil || answer.Canceled {
					return fmt.Errorf("at %d: %s %v", i+1, answer.GetCancelReason(), err)
				}
			}
			return nil
		})
		try("quota of 50 MB", func() (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				_, err = c.Put(bg, "k", r("x", 1000000))
			}
			return err
		})
		figure("alive=%v", c.group[0].alive())
	}
	// n puts of 1 MB at once, past the 256 MiB that may wait for Raft. -c is the cap in MiB.
	scenarios["write-flood"] = func() {
		capMemory(or(workers, 3000))
		c, n, l, value := stores(1), or(size, 800), newLedger(), noise(1000000)
		clients := []*clientv3.Client{c.Client, dial(c.urls[0]), dial(c.urls[0]), dial(c.urls[0])}
		spent := c.step("flood", n, func() {
			each(0, n, n, func(i int) {
				failure := ""
				if _, err := clients[i%4].Put(within(time.Minute), fmt.Sprint(i), value); err != nil {
					failure = err.Error()
				}
				l.record(fmt.Sprint(i), 0, failure)
			})
		})
		figure("alive=%v, %d acknowledged, %v, peak %d MiB", c.group[0].alive(), l.acks, l.errors, spent.peak)
	}
}
