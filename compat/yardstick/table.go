//go:build linux

package main

import (
	"bytes"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A table is a range of keys in a store and what each should hold. A key has
// at most one writer at a time.
type table struct {
	*cluster
	rows []row
}

type row struct{ version, created, modified int64 }

// fill connects to the store and creates n keys, in batches for speed.
func (c *cluster) fill(n int) (*table, error) {
	const batch = 50
	if err := c.connect(); err != nil {
		return nil, err
	}
	t := &table{c, make([]row, n)}
	_, err := load{clients: 4, ops: (n + batch - 1) / batch}.drive(func(op *call) error {
		from, to := op.seq*batch, min(n, (op.seq+1)*batch)
		var puts []clientv3.Op
		for i := from; i < to; i++ {
			puts = append(puts, clientv3.OpPut(keyName(i), string(valueOf(i, 1))))
		}
		resp, err := c.conn(op.client).Txn(c.ctx).Then(puts...).Commit()
		if err != nil {
			return fmt.Errorf("fill: %w", err)
		}
		for i := from; i < to; i++ {
			t.rows[i] = row{1, resp.Header.GetRevision(), resp.Header.GetRevision()}
		}
		return nil
	})
	c.sleep(settle)
	return t, err
}

// check compares kvs with rows from, from+1, ... and wants exactly n of them.
func (t *table) check(kvs []*mvccpb.KeyValue, from, n int) error {
	if len(kvs) != n {
		return fmt.Errorf("got %d keys from %s, want %d", len(kvs), keyName(from), n)
	}
	for j, kv := range kvs {
		i := from + j
		if got := (row{kv.Version, kv.CreateRevision, kv.ModRevision}); string(kv.Key) != keyName(i) || got != t.rows[i] {
			return fmt.Errorf("got %s %+v, want %s %+v", kv.Key, got, keyName(i), t.rows[i])
		}
		if !bytes.Equal(kv.Value, valueOf(i, kv.Version)) {
			return fmt.Errorf("%s has the wrong value", kv.Key)
		}
	}
	return nil
}

func (t *table) get(op *call, i int) error {
	resp, err := t.conn(op.client).Get(t.ctx, keyName(i))
	if err != nil {
		return err
	}
	op.answered()
	return t.check(resp.Kvs, i, 1)
}

// swap updates key i as kube-apiserver does. If stale, it names an outdated
// revision, and must lose and be told the current value.
func (t *table) swap(op *call, i int, stale bool) error {
	key, row := keyName(i), &t.rows[i]
	expect := row.modified
	if stale {
		expect--
	}
	resp, err := t.conn(op.client).Txn(t.ctx).
		If(clientv3.Compare(clientv3.ModRevision(key), "=", expect)).
		Then(clientv3.OpPut(key, string(valueOf(i, row.version+1)))).
		Else(clientv3.OpGet(key)).Commit()
	op.answered()
	switch {
	case err != nil:
		return err
	case resp.Succeeded == stale || len(resp.Responses) != 1:
		return fmt.Errorf("%s: succeeded=%v with %d responses, stale=%v", key, resp.Succeeded, len(resp.Responses), stale)
	case stale:
		return t.check(resp.Responses[0].GetResponseRange().GetKvs(), i, 1)
	case resp.Header.GetRevision() <= row.modified:
		return fmt.Errorf("%s: revision %d does not follow %d", key, resp.Header.GetRevision(), row.modified)
	}
	row.version, row.modified = row.version+1, resp.Header.GetRevision()
	return nil
}

func (t *table) revision() (int64, error) {
	resp, err := t.conn(0).Get(t.ctx, keyName(0))
	if err != nil {
		return 0, err
	}
	return resp.Header.GetRevision(), nil
}
