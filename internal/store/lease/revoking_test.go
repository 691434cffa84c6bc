package lease

import (
	"testing"
	"time"
)

func TestALeaseThatIsBeingRevokedIsNotRenewedInThatTerm(t *testing.T) {
	const ttl = time.Hour
	for name, prolong := range map[string]func(*table){
		"an old leader's renewal": func(l *table) { l.Hear(Remaining{1: 2 * ttl}) },
		"a second takeover":       func(l *table) { l.Lead([]report{{Informed: true, Left: Remaining{1: 2 * ttl}}}, 2, 0, 0) },
	} {
		var leases table
		leases.Lead(nil, 1, 0, 0)
		leases.Grant(1, ttl)
		if due := leases.Due(time.Now().Add(ttl), 1, time.Second); len(due) != 1 {
			t.Fatalf("%v are due", due)
		}
		prolong(&leases)
		if got := leases.Renew(1); got != 0 {
			t.Errorf("after %s, it was renewed for %v", name, got)
		}
		leases.BeginTerm()
		if got := leases.Renew(1); got != ttl {
			t.Errorf("after %s and in a new term, it was renewed for %v", name, got)
		}
	}
}
