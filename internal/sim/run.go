package sim

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Run is synctest.Test for a test that runs members. No other test may use Pebble meanwhile.
func Run(t *testing.T, test func(*testing.T)) {
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

// emptyPools drops the channels that Pebble keeps in a sync.Pool, since a
// channel must not pass into or out of a bubble. It takes two collections.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}
