//go:build linux

package main

// storeStall fills a store, restarts it on a slow disk, and reads keys that the
// writers don't touch. Clients are spread over all members.
func storeStall(r *run) error {
	const quietKeys = 100
	c, err := r.startStore(r.dir, r.members)
	if err != nil {
		return err
	}
	t, err := c.fill(stallWriters + quietKeys)
	if err != nil {
		return err
	}
	r.killAll()
	if err := c.bootAll(slowDisk); err != nil {
		return err
	}
	for client := range connections { // reconnect, and let start-up writes drain
		if err := t.get(&call{client: client}, 0); err != nil {
			return err
		}
	}
	_, before, err := c.leader()
	if err != nil {
		return err
	}
	stallErr := r.measureStall(
		func(op *call) error { return t.swap(op, op.client, false) },
		func(op *call) error { return t.get(op, stallWriters+op.seq%quietKeys) })
	if _, after, err := c.leader(); err == nil {
		r.addCount("leader_changes", int(after-before)) // in Raft terms
	} else if stallErr == nil {
		return err
	}
	return stallErr
}
