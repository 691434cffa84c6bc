// Package invariant reports states that the store's own code should make impossible.
// A member that finds one stops, since going on could spread wrong data to the others.
package invariant

import (
	"errors"
	"fmt"
)

// ErrBroken marks a bug, as opposed to bad input or a failure of the machine.
var ErrBroken = errors.New("an invariant of the store is broken")

// Broken returns an ErrBroken that says what was found.
func Broken(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, args...))
}
