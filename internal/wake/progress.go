package wake

import (
	"sync"
	"sync/atomic"
)

// Progress is a number that only rises, and that any number of goroutines can wait for. The zero value is ready.
type Progress[T ~uint64] struct {
	value atomic.Uint64
	mu    sync.Mutex
	risen chan struct{}
}

// Get returns the number.
func (p *Progress[T]) Get() T { return T(p.value.Load()) }

// Advance raises the number, unless it is already as high.
func (p *Progress[T]) Advance(to T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if to <= p.Get() {
		return
	}
	p.value.Store(uint64(to))
	if p.risen != nil {
		close(p.risen)
		p.risen = nil
	}
}

// Below returns nil if the number has reached n, and else a channel that closes when it next rises.
func (p *Progress[T]) Below(n T) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Get() >= n {
		return nil
	}
	if p.risen == nil {
		p.risen = make(chan struct{})
	}
	return p.risen
}
