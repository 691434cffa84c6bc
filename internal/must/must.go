// Package must ends a test at an error that it doesn't expect, and finds it free ports. Only tests and their rigs import it.
//   - Get and Do panic, which names the line and works on any goroutine.
package must

import "testing"

// Get returns the value of a call that must succeed.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Do takes the error of a call that must succeed.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Pass fails only this test, so that its log and its seed are printed and the others go on.
func Pass(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
