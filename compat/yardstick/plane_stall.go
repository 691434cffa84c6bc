//go:build linux

package main

// planeStall creates Leases, restarts the plane on a slow disk, and reads the
// Leases that the writers don't renew.
func planeStall(r *run) error {
	const quietLeases = 24
	p, err := r.startPlane()
	if err != nil {
		return err
	}
	if err := p.prepare(); err != nil {
		return err
	}
	leases, err := p.createLeases(stallWriters + quietLeases)
	if err != nil {
		return err
	}
	r.killAll()
	if err := p.boot(slowDisk); err != nil {
		return err
	}
	if err := p.warm(); err != nil {
		return err
	}
	return r.measureStall(leases.renew, func(op *call) error { return leases.get(op, stallWriters+op.seq%quietLeases) })
}
