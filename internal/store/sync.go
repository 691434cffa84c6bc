package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/wake"
)

// mailbox hands work to one goroutine without blocking. Those who put must bound what it holds.
type mailbox[T any] struct {
	mu    sync.Mutex
	items []T
	ready wake.Signal
}

func (b *mailbox[T]) put(item T) { b.merge(item, func(*T, T) bool { return false }) }

// merge is put, unless the last item that still waits can absorb this one.
func (b *mailbox[T]) merge(item T, absorb func(last *T, next T) bool) {
	b.mu.Lock()
	if last := len(b.items) - 1; last < 0 || !absorb(&b.items[last], item) {
		b.items = append(b.items, item)
	}
	b.mu.Unlock()
	b.ready.Raise()
}

func (b *mailbox[T]) takeAll() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	return items
}

// watermark is a number that only rises, and can be waited for.
type watermark struct {
	value atomic.Uint64
	mu    sync.Mutex
	risen chan struct{}
}

func (w *watermark) get() uint64 { return w.value.Load() }

func (w *watermark) raise(to uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.value.Store(max(to, w.get()))
	if w.risen != nil {
		close(w.risen)
		w.risen = nil
	}
}

// below returns nil if the number has reached n, and else a channel that closes when it next rises.
func (w *watermark) below(n uint64) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.get() >= n {
		return nil
	}
	if w.risen == nil {
		w.risen = make(chan struct{})
	}
	return w.risen
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool { return wake.Sleep(ctx, d) }
