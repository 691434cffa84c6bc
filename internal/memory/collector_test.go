package memory

import "testing"

func TestHeadroom(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct{ live, scanned, rate, want int64 }{
		"a quiet store":              {16, 4, 0, 8},
		"a store at a trickle":       {32, 4, 10, 10},
		"a busy store":               {32, 4, 500, 20},
		"a quiet API server":         {96, 30, 1, 33},
		"a busy API server":          {80, 30, 100, 64},
		"a large API server":         {2000, 600, 1, 400},
		"a quiet store of many keys": {640, 10, 1, 30},
	} {
		if got := (heap{c.live * mib, c.scanned * mib}).headroom(c.rate * mib); got != c.want*mib {
			t.Errorf("%s has %d MiB, want %d", name, got/mib, c.want)
		}
	}
}
