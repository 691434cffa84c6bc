//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	storeKeys    = 50_000
	storeClients = 64
)

func storeLoad(r *run) error {
	began := time.Now()
	c, err := r.startStore(filepath.Join(r.dir, "store"), r.members)
	if err != nil {
		return err
	}
	r.addMillis("healthy_ms", time.Since(began))
	r.sleep(time.Second)
	r.addMemory("idle")

	t, err := c.fill(storeKeys)
	if err != nil {
		return err
	}
	if err := inOrder(t.measureSwaps, t.measureGets, t.measureScans, t.measureCounts, t.measureWatch); err != nil {
		return err
	}
	r.addMemory("end")
	r.addBytes("end.disk_mib", diskBytes(c.dataDir))
	return nil
}

// scatter visits every key once, out of order, as seq runs up to storeKeys.
func scatter(seq int) int { return seq * 7919 % storeKeys }

func (t *table) measureSwaps() error {
	const staleEvery = 100
	ops := 18_000 / len(t.nodes)
	before, err := t.revision()
	if err != nil {
		return err
	}
	err = t.measure("cas", load{clients: storeClients, ops: ops}, func(op *call) error {
		return t.swap(op, scatter(op.seq), op.seq%staleEvery == 0)
	})
	if err != nil {
		return err
	}
	after, err := t.revision()
	if want := before + int64(ops-ops/staleEvery); err == nil && after != want {
		err = fmt.Errorf("cas: the store is at revision %d, want %d", after, want)
	}
	return err
}

func (t *table) measureGets() error {
	return t.measure("get", load{clients: storeClients, duration: 2 * time.Second}, func(op *call) error {
		return t.get(op, scatter(op.seq))
	})
}

// measureScans counts a whole paged pass, at one revision, as one operation.
func (t *table) measureScans() error {
	const limit = 500
	end := clientv3.WithRange(clientv3.GetPrefixRangeEnd(keyPrefix))
	return t.measure("scan", load{clients: 1, duration: 1500 * time.Millisecond}, func(op *call) error {
		key, rev := keyPrefix, int64(0)
		for from := 0; from < storeKeys; from += limit {
			resp, err := t.conn(op.client).Get(t.ctx, key, end, clientv3.WithLimit(limit), clientv3.WithRev(rev))
			if err != nil {
				return err
			}
			if left := int64(storeKeys - from); resp.Count != left || resp.More != (left > limit) {
				return fmt.Errorf("count=%d more=%v with %d keys left", resp.Count, resp.More, left)
			}
			if err := t.check(resp.Kvs, from, limit); err != nil {
				return err
			}
			if key = keyName(from+limit-1) + "\x00"; rev == 0 {
				rev = resp.Header.GetRevision()
			}
		}
		return nil
	})
}

func (t *table) measureCounts() error {
	return t.measure("count", load{clients: 4, duration: time.Second}, func(op *call) error {
		resp, err := t.conn(op.client).Get(t.ctx, keyPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err == nil && (resp.Count != storeKeys || len(resp.Kvs) != 0) {
			err = fmt.Errorf("count=%d with %d keys, want %d with none", resp.Count, len(resp.Kvs), storeKeys)
		}
		return err
	})
}

func (t *table) measureWatch() error {
	const watchers, writes = 200, 500
	ctx, cancel := context.WithTimeout(t.ctx, 40*time.Second)
	defer cancel()
	start, err := t.revision()
	if err != nil {
		return err
	}
	index, want := map[string]int{}, make([][]byte, writes)
	for i := range writes {
		index[keyName(i)], want[i] = i, valueOf(i, t.rows[i].version+1)
	}
	var all []watcher
	for w := range watchers {
		ch := t.conn(w).Watch(ctx, keyPrefix, clientv3.WithPrefix(), clientv3.WithRev(start+1), clientv3.WithCreatedNotify())
		if resp := <-ch; !resp.Created {
			return fmt.Errorf("watch not created: %v", resp.Err())
		}
		var pending []*mvccpb.Event
		rev := start
		all = append(all, func() (int, error) {
			for len(pending) == 0 {
				resp, open := <-ch
				if !open || resp.Err() != nil {
					return 0, fmt.Errorf("watch ended: %v", resp.Err())
				}
				pending = resp.Events
			}
			kv := pending[0].GetKv()
			pending, rev = pending[1:], rev+1
			i, known := index[string(kv.GetKey())]
			if !known || kv.ModRevision != rev || !bytes.Equal(kv.Value, want[i]) {
				return 0, fmt.Errorf("wrong event %s@%d at revision %d", kv.GetKey(), kv.GetModRevision(), rev)
			}
			return i, nil
		})
	}
	return t.fanOut("watch", all, load{clients: 4, ops: writes}, func(op *call) error { return t.swap(op, op.seq, false) })
}
