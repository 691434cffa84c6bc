//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// raw sends the start of an HTTP/1.1 request, and reads nothing.
func (p *plane) raw(text string) *tls.Conn {
	conn := must(tls.Dial("tcp", "127.0.0.1:6443", p.tls))
	_, _ = io.WriteString(conn, text)
	return conn
}

func reset(conn *tls.Conn) {
	tcp := conn.NetConn().(*net.TCPConn)
	_, _ = tcp.SetLinger(0), tcp.Close()
}

func get(path string, headers ...string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: 127.0.0.1\r\n" + strings.Join(append(headers, "", ""), "\r\n")
}

func init() {
	scenarios["plane-leaks"] = func() {
		p := up(false)
		n := or(size, 10000)
		p.fillPods(300)
		note("before: %s", p.health())
		for range 2 {
			rv := p.revision()
			p.step("short watches, each with its own selector", n, func() {
				each(0, n, 16, func(i int) {
					ctx, cancel := context.WithCancel(bg)
					defer cancel()
					_ = must(p.send(ctx, nil, "GET", fmt.Sprintf("/api/v1/pods?watch=1&resourceVersion=%s&labelSelector=k%d%%3Dv", rv, i), "")).Body.Close()
				})
			})
			p.step("dropped connections: watch, list, half a body", n/10, func() {
				each(0, n/10, 8, func(i int) {
					conn := p.raw([]string{get("/api/v1/pods?watch=1"), get("/api/v1/pods", protobuf),
						"POST /api/v1/namespaces/n0/pods HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 100000\r\n\r\n{"}[i%3])
					time.Sleep(20 * time.Millisecond)
					reset(conn)
				})
			})
			time.Sleep(3 * time.Second)
			note("%s", p.health())
		}
		figure("%s", p.health())
	}
	// c watchers stop reading, at different times, while n ConfigMaps of 100 KB are created and deleted.
	scenarios["slow-watchers"] = func() {
		p := up(false)
		ns, n, stalled := p.namespace("a", ""), or(size, 6000), or(workers, 20)
		text := noise(100000)
		note("before: %s", p.health())
		var conns []*tls.Conn
		c := p.step("create and delete, as watchers stall", n, func() {
			for k := range stalled {
				conns = append(conns, p.raw(get(ns+"/configmaps?watch=1", protobuf)))
				each(k*n/stalled, (k+1)*n/stalled, 4, func(i int) {
					p.post(ns+"/configmaps", configMap(fmt.Sprint("c", i), text, ""))
					p.want("DELETE", fmt.Sprint(ns, "/configmaps/c", i), "")
				})
			}
		})
		note("stalled: %s", p.health())
		time.Sleep(70 * time.Second)
		held := p.health()
		for _, conn := range conns {
			reset(conn)
		}
		time.Sleep(3 * time.Second)
		note("after they closed: %s", p.health())
		figure("peak %d MiB; 70 s later %s", c.peak, held)
	}
	// c clients list n Pods at once. -mode is the Accept header's media type.
	scenarios["list-storm"] = func() {
		p := up(false)
		n, clients := or(size, 5000), or(workers, 20)
		p.fillPods(n)
		note("before: %s", p.health())
		c := p.step(fmt.Sprintf("%d lists at once", clients), clients, func() {
			each(0, clients, clients, func(int) { p.drain("/api/v1/pods?timeout=10m", "Accept: application/"+*mode) })
		})
		figure("peak %d MiB", c.peak)
	}
	scenarios["store-leaks"] = func() {
		c, n := stores(1), or(size, 20000)
		connect := func() *grpc.ClientConn {
			return must(grpc.NewClient(strings.TrimPrefix(c.urls[0], "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(1<<16)))
		}
		watch := func(ctx context.Context, conn *grpc.ClientConn, key string) {
			stream := must(pb.NewWatchClient(conn).Watch(ctx))
			_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key + "/"), RangeEnd: []byte(key + "0"), ProgressNotify: true}}})
			must(stream.Recv())
		}
		note("before: %s", c.health())
		for range 2 {
			c.step("short watch streams", n, func() {
				each(0, n, 16, func(i int) {
					ctx, cancel := context.WithCancel(bg)
					watch(ctx, c.ActiveConnection(), fmt.Sprint(i))
					cancel()
				})
			})
			c.step("dropped connections", n/10, func() { each(0, n/10, 8, func(i int) { conn := connect(); watch(bg, conn, "k"); _ = conn.Close() }) })
			time.Sleep(2 * time.Second)
			note("%s", c.health())
		}
		var conns []*grpc.ClientConn
		value := noise(10000)
		c.step("200 watchers stall, over 300 MB of puts", 30000, func() {
			for range 100 {
				for range 2 {
					conns = append(conns, connect())
					watch(bg, conns[len(conns)-1], "k")
				}
				c.fill(300, value, same)
			}
		})
		stalled := c.health()
		for _, conn := range conns {
			_ = conn.Close()
		}
		time.Sleep(3 * time.Second)
		figure("stalled: %s; closed: %s", stalled, c.health())
	}
	// One ConfigMap of 1 MB is rewritten until the quota (the default, or n MiB) is reached. -mode restart starts the server again a minute later.
	scenarios["store-full"] = func() {
		p := up(false, fmt.Sprint("--quota-backend-bytes=", *size<<20))
		ns, text := p.namespace("a", ""), noise(1000000)
		began, writes := time.Now(), 0
		p.post(ns+"/configmaps", configMap("big", "", ""))
		p.step("rewrite 1 MB until refused", or(size, 2150), func() {
			for ; writes < 2600; writes++ {
				if code, b := p.do("PUT", ns+"/configmaps/big", configMap("big", fmt.Sprint(writes, text), ""), "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"); code != 200 {
					note("after %d rewrites: %d %q", writes, code, message(b))
					break
				}
			}
		})
		full := time.Now()
		note("full after %v: %s", full.Sub(began).Round(time.Second), p.health())
		show := func(method, path, body string) {
			code, b := p.do(method, path, body)
			note("%s %s: %d %s", method, path, code, message(b))
		}
		show("DELETE", ns+"/configmaps/big", "")
		show("POST", "/apis/coordination.k8s.io/v1/namespaces/a/leases", `{"metadata":{"name":"l"}}`)
		show("GET", "/readyz", "")
		if *mode == "restart" {
			time.Sleep(time.Minute)
			p.group[0].signal(15)
			<-p.group[0].done
			p.group[0].start()
			p.ready()
			note("started again")
		}
		for range 220 {
			if code, _ := p.do("POST", ns+"/configmaps", configMap("small", "x", "")); code == 201 {
				break
			}
			time.Sleep(3 * time.Second)
		}
		refused := time.Since(full).Round(time.Second)
		time.Sleep(5 * time.Second)
		note("%s", p.group[0].tail(4))
		figure("all writes refused for %v with no live data; then %s", refused, p.health())
	}
	// Events with a TTL of 10 s, on `keelson store` and `keelson apiserver`.
	scenarios["events"] = func() {
		p := up(false)
		p.group[0].kill()
		c, pki := stores(1), dir+"/plane/pki/"
		sh("cd " + pki + "; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -CA ca.crt -CAkey ca.key -subj /CN=s -addext subjectAltName=IP:127.0.0.1 -keyout s.key -out s.crt")
		args := []string{*keelson, "apiserver"}
		if *ref {
			args = []string{*peers + "/kube-apiserver"}
		}
		p.group = group{start("api", append(args, "--etcd-servers="+c.urls[0], "--bind-address=127.0.0.1", "--advertise-address=10.200.0.1", "--client-ca-file="+pki+"ca.crt",
			"--tls-cert-file="+pki+"s.crt", "--tls-private-key-file="+pki+"s.key", "--service-account-issuer=https://x.test", "--service-account-key-file="+pki+"sa.key",
			"--service-account-signing-key-file="+pki+"sa.key", "--service-cluster-ip-range=10.96.0.0/12", "--event-ttl=10s")...), c.group[0]}
		p.ready()
		ns, n := p.namespace("a", ""), or(size, 20000)
		made := p.step("create an Event", n, func() { each(0, n, 16, func(i int) { p.post(ns+"/events", event(i)) }) })
		p.step("until all have expired", n, func() { until(time.Minute, func() bool { return p.count(ns+"/events") == 0 }) })
		figure("%.0f us an Event; %d left, %d keys; %s", made.us, p.count(ns+"/events"), must(c.Get(bg, "/registry/events/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Count, p.health())
	}
}
