//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// planeProfile saves the API server's CPU profile under three of plane-load's
// loads, as NAME.pprof. It needs /debug/pprof.
func planeProfile(r *run) error {
	p, err := r.startPlane()
	if err != nil {
		return err
	}
	if err := p.prepare(); err != nil {
		return err
	}
	r.sleep(2 * time.Second)
	pods := &podSet{plane: p, want: make([]podState, planePods)}
	return inOrder(
		p.profiled("create", func() error {
			return r.measure("create", load{clients: planeClients, ops: planePods}, pods.create)
		}),
		p.profiled("patch", func() error {
			return r.measure("patch", load{clients: planeClients, ops: planePods / 2}, func(op *call) error { return pods.start(op, op.seq) })
		}),
		p.profiled("list_json", func() error {
			return pods.measureLists("list_json", load{clients: 2, duration: 18 * time.Second}, mimeJSON, false)
		}),
	)
}

// profiled makes a step that profiles the first 20 s of work.
func (p *plane) profiled(name string, work func() error) func() error {
	if p.reference {
		name = "ref." + name
	}
	return func() error {
		var data []byte
		var profileErr error
		var wg sync.WaitGroup
		wg.Go(func() {
			profileErr = p.do(nil, request{method: "GET", path: "/debug/pprof/profile?seconds=20", accept: "*/*"}, &data)
		})
		err := work()
		wg.Wait()
		if err := errors.Join(err, profileErr); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(p.profileDir, name+".pprof"), data, 0o644)
	}
}
