package wake

import "sync/atomic"

// A Changing value is replaced now and then by one goroutine, and is read and watched by any.
type Changing[T any] struct{ current atomic.Pointer[version[T]] }

type version[T any] struct {
	value    T
	replaced chan struct{}
}

// Get returns the value. That of a nil or unset Changing is zero.
func (c *Changing[T]) Get() T {
	value, _ := c.Watch()
	return value
}

// Watch also returns a channel that closes when that value is replaced.
func (c *Changing[T]) Watch() (value T, replaced <-chan struct{}) {
	if c == nil {
		return value, nil
	}
	if v := c.current.Load(); v != nil {
		return v.value, v.replaced
	}
	return value, nil
}

// Set replaces the value. The first call must come before any Watch.
func (c *Changing[T]) Set(value T) {
	if old := c.current.Swap(&version[T]{value, make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// NewChanging returns a Changing with a first value.
func NewChanging[T any](value T) *Changing[T] {
	c := &Changing[T]{}
	c.Set(value)
	return c
}

// OnChange calls changed after each replacement since replaced was handed out, until done closes.
func (c *Changing[T]) OnChange(done, replaced <-chan struct{}, changed func()) {
	for {
		select {
		case <-done:
			return
		case <-replaced:
			_, replaced = c.Watch()
			changed()
		}
	}
}
