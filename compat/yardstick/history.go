//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

type verb int

const (
	verbGet verb = iota
	verbPut
	verbSwap
)

// A register is the content of a key. Every value is written at most once.
type register struct {
	value string
	rev   int64
}

func registerOf(kvs []*mvccpb.KeyValue) register {
	if len(kvs) == 0 {
		return register{}
	}
	return register{string(kvs[0].GetValue()), kvs[0].GetModRevision()}
}

// An entry is one request and what came of it.
type entry struct {
	verb       verb
	key, value string
	expect     int64 // the revision a swap compares with

	acked, wrote bool
	after        register // the key's content after the request
	sent, done   time.Duration
}

// A history records concurrent requests.
type history struct {
	began   time.Time
	serial  atomic.Int64
	mu      sync.Mutex
	entries []entry
	newest  int64 // the highest revision in any answer so far
	stale   int   // answers older than one that came before they were asked for
}

// do sends one request and records it.
func (h *history) do(ctx context.Context, client *clientv3.Client, timeout time.Duration, e entry) entry {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	h.mu.Lock()
	atLeast := h.newest
	h.mu.Unlock()

	var rev int64
	e.value, e.sent = fmt.Sprint("v", h.serial.Add(1)), time.Since(h.began)
	switch e.verb {
	case verbGet:
		if resp, err := client.Get(ctx, e.key); err == nil {
			e.acked, e.after, rev = true, registerOf(resp.Kvs), resp.Header.GetRevision()
		}
	case verbPut:
		if resp, err := client.Put(ctx, e.key, e.value); err == nil {
			e.acked, e.wrote, rev = true, true, resp.Header.GetRevision()
		}
	case verbSwap:
		resp, err := client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(e.key), "=", e.expect)).
			Then(clientv3.OpPut(e.key, e.value)).Else(clientv3.OpGet(e.key)).Commit()
		if err == nil {
			e.acked, e.wrote, rev = true, resp.Succeeded, resp.Header.GetRevision()
			if !e.wrote && len(resp.Responses) == 1 {
				e.after = registerOf(resp.Responses[0].GetResponseRange().GetKvs())
			}
		}
	}
	e.done = time.Since(h.began)
	if e.wrote {
		e.after, atLeast = register{e.value, rev}, atLeast+1
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if e.acked && rev < atLeast {
		h.stale++
	}
	h.newest = max(h.newest, rev)
	h.entries = append(h.entries, e)
	return e
}

// An event is one write as a watch reported it.
type event struct {
	key string
	register
}

// linearizable checks the history key by key. An unanswered write that is in
// the store's log took effect at some time after it was sent; any other is
// left out, so that a read which saw it fails the check.
func (h *history) linearizable(log []event) porcupine.CheckResult {
	logged := map[string]register{}
	for _, ev := range log {
		logged[ev.value] = ev.register
	}
	byKey := map[string][]porcupine.Operation{}
	for _, e := range h.entries {
		if !e.acked {
			if e.after, e.wrote = logged[e.value]; !e.wrote {
				continue
			}
			e.done = math.MaxInt64
		}
		byKey[e.key] = append(byKey[e.key], porcupine.Operation{Input: e, Call: int64(e.sent), Return: int64(e.done)})
	}
	keys := slices.Collect(maps.Values(byKey))
	model := porcupine.Model{
		Partition: func([]porcupine.Operation) [][]porcupine.Operation { return keys },
		Init:      func() any { return register{} },
		Step: func(state, input, _ any) (bool, any) {
			now, e := state.(register), input.(entry)
			if e.verb == verbSwap && e.wrote != (now.rev == e.expect) {
				return false, now
			}
			if e.wrote {
				return e.after.rev > now.rev, e.after
			}
			return e.after == now, now
		},
	}
	return porcupine.CheckOperationsTimeout(model, slices.Concat(keys...), 15*time.Second)
}

// lost counts acknowledged writes that are missing from any of the logs.
func (h *history) lost(logs [][]event) (n int) {
	copies := map[event]int{}
	for _, log := range logs {
		for _, ev := range log {
			copies[ev]++
		}
	}
	for _, e := range h.entries {
		if e.wrote && copies[event{e.key, e.after}] < len(logs) {
			n++
		}
	}
	return n
}

// auditWatch compares what a watcher saw of revisions first..last with the log.
// Duplicates include events out of order; wrong ones differ from the log.
func auditWatch(seen, log []event, first, last int64) (gaps, duplicates, wrong int) {
	logged := map[int64]event{}
	for _, ev := range log {
		logged[ev.rev] = ev
	}
	next := first
	for _, ev := range seen {
		switch {
		case ev.rev > last:
			continue
		case ev.rev < next:
			duplicates++
			continue
		case ev != logged[ev.rev]:
			wrong++
		}
		gaps, next = gaps+int(ev.rev-next), ev.rev+1
	}
	return gaps + int(last+1-next), duplicates, wrong
}
