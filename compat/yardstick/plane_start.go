//go:build linux

package main

import (
	"fmt"
	"net/http"
	"time"
)

func planeStart(r *run) error {
	var times []time.Duration
	for range 3 {
		r.killAll()
		p, err := r.startPlane()
		if err != nil {
			return err
		}
		if err := p.checkReady(); err != nil {
			return fmt.Errorf("just after /readyz: %w", err)
		}
		times = append(times, p.readyIn)
	}
	r.addMillis("ready_ms", quantile(times, 0.5))
	r.sleep(5 * time.Second)
	r.addMemory("idle")
	cpu, began := r.serverCPU(), time.Now()
	r.sleep(5 * time.Second)
	r.add("idle.cpu_ms_per_s", 1e3*float64(r.serverCPU()-cpu)/float64(time.Since(began)), "ms/s")
	return nil
}

// checkReady holds a plane to its word, without retries: it has its bootstrap
// roles, takes writes, and refuses a client with no certificate.
func (p *plane) checkReady() error {
	if err := p.do(nil, get("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler"), nil); err != nil {
		return err
	}
	if err := p.prepare(); err != nil {
		return err
	}
	anonymous := p.tls.Clone()
	anonymous.GetClientCertificate = nil
	body, err := p.open(p.ctx, newConn(anonymous), get(podsPath))
	if err == nil {
		_ = body.Close()
	}
	if code := statusOf(err); code != http.StatusUnauthorized && code != http.StatusForbidden {
		return fmt.Errorf("an anonymous LIST wasn't refused with 401 or 403: %v", err)
	}
	return nil
}
