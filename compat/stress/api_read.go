//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

func (p *plane) fillPods(n int) {
	for i := range 10 {
		p.namespace(fmt.Sprint("n", i), "")
	}
	p.step("create a Pod", n, func() {
		each(0, n, 16, func(i int) { p.post(fmt.Sprintf("/api/v1/namespaces/n%d/pods", i%10), pod(i, "")) })
	})
	p.settle()
}

func (p *plane) touchPods(from, to, n int) {
	each(from, to, 16, func(i int) {
		p.want("PATCH", fmt.Sprintf("/api/v1/namespaces/n%d/pods/pod-%06d/status", i%n%10, i%n), fmt.Sprintf(`{"status":{"message":"%d"}}`, i), strategic, protobuf)
	})
}

func init() {
	scenarios["lists"] = func() {
		p := up(false)
		n := or(size, 3000)
		p.fillPods(n)
		times := max(1, 9000/n)
		list := func(name string, times int, do func()) cost {
			return p.step(name, times*n, func() { each(0, times, 1, func(int) { do() }) })
		}
		note("us/op is for each Pod that exists")
		const all = "/api/v1/pods?"
		list("protobuf", 3*times, func() { p.drain(all, protobuf) })
		list("protobuf, paged", 3*times, func() { p.page(all, "", protobuf) })
		list("protobuf, gzip", times, func() { p.drain(all, protobuf, "Accept-Encoding: gzip") })
		list("JSON", times, func() { p.drain(all) })
		list("JSON, gzip", times, func() { p.drain(all, "Accept-Encoding: gzip") })
		table := list("Table, paged (kubectl get pods -A)", times, func() { p.page(all, "", asTable) })
		list("metadata only", times, func() { p.drain(all, metaList) })
		list("set selector, 2%", 20, func() { p.drain(all+"labelSelector=app+in+(app-1,app-2)", protobuf) })
		list("negated field selector, none match", 20, func() { p.drain(all+"fieldSelector=status.phase!=Pending", protobuf) })
		list("limit=1", 50, func() { p.drain(all+"limit=1", protobuf) })
		rv := p.revision()
		p.touchPods(0, 1000, n)
		list("exact revision, 1,000 changes ago", times, func() { p.drain(all+"resourceVersionMatch=Exact&resourceVersion="+rv, protobuf) })
		list("watch with initial events, protobuf", times, func() {
			var seen atomic.Int64
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			p.watch(ctx, all+"watch=1&resourceVersion=0", &seen, protobuf)
			until(time.Minute, func() bool { return seen.Load() >= int64(n) })
		})
		base := p.step("patch, no watcher", 500, func() { p.touchPods(1000, 1500, n) })
		for k, accept := range []string{protobuf, "Accept: application/json", metaWatch, asTable} {
			var seen atomic.Int64
			ctx, cancel := context.WithCancel(bg)
			rv := p.revision()
			for range 20 {
				p.watch(ctx, all+"watch=1&resourceVersion="+rv, &seen, accept)
			}
			c := p.step("20 watchers, "+strings.TrimPrefix(accept, "Accept: application/")[:4], 10000, func() {
				p.touchPods(2000+500*k, 2500+500*k, n)
				until(time.Minute, func() bool { return seen.Load() >= 10000 })
			})
			note("%.1f us an event without the writes: %s", float64((c.cpu-base.cpu).Microseconds())/10000, accept)
			cancel()
		}
		figure("%.1f us a Pod in a paged Table of %d", table.us, n)
	}
	// A paged list goes on while 32 MiB of Pods are replaced.
	scenarios["stale-pages"] = func() {
		p := up(false)
		n := or(size, 10000)
		p.fillPods(n)
		const all = "/api/v1/pods?"
		first := p.want("GET", all+"limit=500", "", protobuf)
		token := string(continueToken.Find(first[:600]))
		fresh := p.step("the other pages, at once", n, func() { p.page(all, token, protobuf) })
		p.step("change Pods", 9000, func() { p.touchPods(0, 9000, n) })
		stale := p.step("the same pages, after 9,000 changes", n, func() { p.page(all, token, protobuf) })
		figure("%.1f us a Pod fresh, %.1f stale", fresh.us, stale.us)
	}
	// As kubelets do, each watcher follows kube-root-ca.crt in its own namespace. Each write concerns one of them.
	scenarios["same-name"] = func() {
		p := up(false, "--controllers=none")
		n := or(size, 5000)
		each(0, n, 16, func(i int) {
			p.post("/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":"n%d"}}`, i))
			p.post(fmt.Sprintf("/api/v1/namespaces/n%d/configmaps", i), configMap("kube-root-ca.crt", "", ""))
		})
		write := func(name string) cost {
			return p.step(name, 100, func() {
				each(0, 100, 1, func(i int) {
					p.want("PUT", fmt.Sprintf("/api/v1/namespaces/n%d/configmaps/kube-root-ca.crt", i%n), configMap("kube-root-ca.crt", noise(1000), ""), protobuf)
				})
			})
		}
		alone := write("write, no watchers")
		var seen atomic.Int64
		rv := meta(p.want("GET", "/api/v1/configmaps?limit=1", "")).Metadata.ResourceVersion
		p.step("open the watches", n, func() {
			each(0, n, 4, func(i int) {
				p.watch(bg, fmt.Sprintf("/api/v1/namespaces/n%d/configmaps?watch=1&fieldSelector=metadata.name%%3Dkube-root-ca.crt&resourceVersion=%s", i, rv), &seen, protobuf)
			})
		})
		p.settle()
		c := write(fmt.Sprintf("write, %d watchers in other namespaces", n))
		figure("%.0f us a write with %d watchers of that name (%.0f with none); %d events delivered", c.us, n, alone.us, seen.Load())
	}
	// -mode is namespace, background, foreground, orphan or collection.
	scenarios["mass-delete"] = func() {
		p := up(true)
		ns, n := p.namespace("a", ""), or(size, 20000)
		note("empty: %s", p.health())
		uid := meta(p.want("POST", ns+"/secrets", `{"metadata":{"name":"owner"}}`)).Metadata.UID
		owned := fmt.Sprintf(`,"ownerReferences":[{"apiVersion":"v1","kind":"Secret","name":"owner","uid":%q,"blockOwnerDeletion":true}]`, uid)
		p.step("fill", n, func() {
			each(0, n, 16, func(i int) { p.post(ns+"/configmaps", configMap(fmt.Sprint("c", i), noise(1000), owned)) })
		})
		note("full: %s", p.health())
		gone := func(path string) func() bool {
			return func() bool { code, _ := p.do("GET", path, ""); return code == 404 }
		}
		stop := meanwhile(50*time.Millisecond, func() { p.want("GET", "/api/v1/namespaces/default", "") })
		c := p.step("delete: "+*mode, n, func() {
			switch *mode {
			case "namespace":
				p.want("DELETE", ns, "")
				until(3*time.Minute, gone(ns))
			case "collection":
				code, b := p.do("DELETE", ns+"/configmaps", "", protobuf)
				note("answer %d, %d bytes; %d left", code, len(b), p.count(ns+"/configmaps"))
			case "background":
				p.want("DELETE", ns+"/secrets/owner", "")
				until(3*time.Minute, func() bool { return p.count(ns+"/configmaps") <= 1 })
			default:
				p.want("DELETE", ns+"/secrets/owner?propagationPolicy="+strings.ToUpper((*mode)[:1])+(*mode)[1:], "")
				until(3*time.Minute, gone(ns+"/secrets/owner"))
			}
		})
		note("another get: %v", stop())
		time.Sleep(3 * time.Second)
		note("afterwards: %s", p.health())
		figure("%.0f us an object of %d", c.us, n)
	}
	// A namespace of n Pods is deleted, or (-mode claim) one claim in it that a Pod uses. Then kubelets let 20 Pods go a second.
	scenarios["drain"] = func() {
		p := up(true)
		ns, n := p.namespace("a", ""), or(size, 10000)
		p.step("fill", n, func() { each(0, n, 16, func(i int) { p.post(ns+"/pods", pod(i, "")) }) })
		switch *mode {
		case "claim":
			p.post(ns+"/persistentvolumeclaims", `{"metadata":{"name":"c"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
			p.post(ns+"/pods", strings.Replace(pod(n, ""), `"configMap":{"name":"web"}`, `"persistentVolumeClaim":{"claimName":"c"}`, 1))
			p.want("DELETE", ns+"/persistentvolumeclaims/c", "")
		case "":
			p.step("delete the namespace", n, func() { p.want("DELETE", ns, ""); p.settle() })
		}
		p.settle()
		c := p.step("remove a Pod, 20 a second", 200, func() {
			each(0, 200, 1, func(i int) {
				p.want("DELETE", fmt.Sprintf("%s/pods/pod-%06d?gracePeriodSeconds=0", ns, i), "", protobuf)
				time.Sleep(50 * time.Millisecond)
			})
		})
		figure("%.0f us a Pod removed beside %d; peak %d MiB", c.us, n, c.peak)
	}
}
