// Package wake tells a goroutine that there is work for it.
//   - Raising a signal never blocks, and is never lost: any number of raises leave one value to receive.
package wake

// A Signal wakes the one goroutine that receives from it.
type Signal chan struct{}

// New returns a signal that isn't raised.
func New() Signal { return make(Signal, 1) }

// Raise wakes the receiver, now or when it next waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
