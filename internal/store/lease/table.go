package lease

import (
	"container/heap"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/store/machine"
)

// Remaining is the time left of some leases, by ID. Members exchange durations, since their clocks differ.
type Remaining map[machine.LeaseID]time.Duration

// report is one member's table, for another.
type report struct {
	Left Remaining `json:"left"`
	// Graced are the leases that an election has already extended since their last renewal.
	Graced map[machine.LeaseID]bool `json:"graced,omitempty"`
	// Informed says that it lacks no renewal that the member has acknowledged.
	Informed bool `json:"informed"`
	// Silence is how long ago the member last saw a working leader.
	Silence time.Duration `json:"silence,omitempty"`
}

type entry struct {
	ttl      time.Duration // 0 if the leader has told of it, and the grant is yet to be applied.
	deadline time.Time
	guessed  bool // The deadline is a full TTL from a reset, or from when a follower applied the grant.
	graced   bool // It has been given time for an election since its last renewal.
	expired  bool // The leader has decided to revoke it.
	// revoking says that the revocation may be in this term's log. No later deadline takes that back: an old
	// leader's renewal, which was never acknowledged, can still arrive.
	revoking bool
}

func (e *entry) extend(deadline time.Time) {
	if deadline.After(e.deadline) {
		e.deadline, e.expired = deadline, e.expired && deadline.Before(time.Now())
	}
}

// table is one member's knowledge of when leases run out. The zero value is empty and ready.
//
//   - On the leader, once it has merged a quorum's tables, no deadline is earlier
//     than the last acknowledged grant or renewal plus the lease's TTL.
//   - A table that has been reset may have forgotten renewals. It counts toward that quorum only once it has learned the leader's.
//   - A deadline moves back only when a guess gives way to such knowledge.
type table struct {
	mu       sync.Mutex
	leases   map[machine.LeaseID]*entry
	informed bool
	reset    time.Time
	leading  bool
	queue    queue // While leading: each lease, at or before its deadline.
}

func (t *table) entry(id machine.LeaseID) *entry {
	if t.leases == nil {
		t.leases = map[machine.LeaseID]*entry{}
	}
	if t.leases[id] == nil {
		t.leases[id] = &entry{}
	}
	return t.leases[id]
}

// Reset replaces the table with these leases, guessing that each was renewed just now.
func (t *table) Reset(ttls Remaining) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.informed, t.reset = false, now
	for id, e := range t.leases {
		if e.ttl = 0; e.deadline.Before(now) {
			delete(t.leases, id)
		}
	}
	for id, ttl := range ttls {
		*t.entry(id) = entry{ttl: ttl, deadline: now.Add(ttl), guessed: true}
	}
}

// Grant starts a lease's time.
func (t *table) Grant(id machine.LeaseID, ttl time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(id)
	e.ttl, e.guessed = ttl, !t.leading // A follower can't tell how late it applies a grant.
	e.extend(time.Now().Add(ttl))
	if t.leading {
		heap.Push(&t.queue, appointment{e.deadline, id, e})
	}
}

// Revoke forgets a lease.
func (t *table) Revoke(id machine.LeaseID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.leases, id)
	if len(t.queue) > 2*len(t.leases)+64 { // Revoked leases must not pile up until their deadlines.
		t.requeue()
	}
}

// Renew restarts a lease's time on the leader and returns its TTL, or 0 if it is gone or has run out.
func (t *table) Renew(id machine.LeaseID) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, now := t.leases[id], time.Now()
	if e == nil || e.ttl == 0 || e.expired || e.revoking || e.deadline.Before(now) {
		return 0
	}
	*e = entry{ttl: e.ttl, deadline: now.Add(e.ttl)}
	return e.ttl
}

// Hear records, on a follower, renewals that the leader made. Their grants must have been applied.
func (t *table) Hear(renewed Remaining) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, ttl := range renewed {
		if e := t.leases[id]; e != nil {
			e.extend(time.Now().Add(ttl))
			e.guessed, e.graced = false, false
		}
	}
}

// Left returns a lease's time left and its TTL.
func (t *table) Left(id machine.LeaseID) (left, ttl time.Duration, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.leases[id]; e != nil && e.ttl > 0 {
		return max(time.Until(e.deadline), 0), e.ttl, true
	}
	return 0, 0, false
}

// IsEmpty reports whether there are no leases.
func (t *table) IsEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.leases) == 0
}

// Postpone gives back the time of an outage, though never more than a renewal would.
func (t *table) Postpone(outage time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, e := range t.leases {
		e.postpone(outage, now)
	}
}

func (e *entry) postpone(outage time.Duration, now time.Time) {
	if !e.expired {
		e.extend(now.Add(min(e.deadline.Sub(now), e.ttl-outage) + outage))
	}
}

// All returns the time left of every lease.
func (t *table) All() Remaining {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := make(Remaining, len(t.leases))
	for id, e := range t.leases {
		all[id] = time.Until(e.deadline)
	}
	return all
}

// Informed reports whether the table has been completed, by Learn or Lead, since its last Reset.
func (t *table) Informed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.informed
}

// Report leaves guesses out. In an informed table they hold no renewal, and the new leader has applied the grants itself.
func (t *table) Report() report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := report{Left: Remaining{}, Graced: map[machine.LeaseID]bool{}, Informed: t.informed}
	for id, e := range t.leases {
		if !e.guessed {
			r.Left[id] = time.Until(e.deadline)
		}
		if e.graced {
			r.Graced[id] = true
		}
	}
	return r
}

// Guesses returns up to limit leases whose deadlines may be too late.
func (t *table) Guesses(limit int) (ids []machine.LeaseID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.leases {
		if e.guessed && len(ids) < limit {
			ids = append(ids, id)
		}
	}
	return ids
}

// Learn completes the table with all that the leader knew when it was asked.
func (t *table) Learn(leaders report, asked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.leases {
		if _, told := leaders.Left[id]; !told && e.ttl == 0 { // It was revoked here just before an earlier answer came.
			delete(t.leases, id)
		}
	}
	for id, left := range leaders.Left {
		t.entry(id).learn(time.Now().Add(left), leaders.Graced[id], asked)
	}
	t.informed = leaders.Informed && !t.reset.After(asked)
}

// Correct replaces some guesses with what the leader knew when it was asked.
func (t *table) Correct(leaders Remaining, asked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, left := range leaders {
		if e := t.leases[id]; e != nil {
			e.learn(time.Now().Add(left), false, asked)
		}
	}
}

// learn keeps a guess that is younger than the question: it may be for a new lease of the same ID.
func (e *entry) learn(deadline time.Time, graced bool, asked time.Time) {
	if e.guessed && !e.deadline.Add(-e.ttl).After(asked) {
		e.deadline, e.guessed = deadline, false
	}
	if !deadline.Before(e.deadline) {
		e.graced = graced
	}
	e.extend(deadline)
}

// Suffices reports whether this table and those of other voters make a quorum of informed ones.
func (t *table) Suffices(others []report, quorum int) bool {
	if t.Informed() {
		quorum--
	}
	for _, other := range others {
		if other.Informed {
			quorum--
		}
	}
	return quorum <= 0
}

// Lead merges the tables of other voters. Unless they suffice, any lease may have been renewed just now.
// Each gets back the time of the outage before, if there was one. Clients need time to find the new leader,
// so each lease gets at least grace, but only once per renewal: else frequent elections would keep it alive.
func (t *table) Lead(others []report, quorum int, outage, grace time.Duration) {
	certain := t.Suffices(others, quorum)
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for id, e := range t.leases {
		if e.ttl == 0 { // The leader has applied every grant, so this one was revoked.
			delete(t.leases, id)
			continue
		}
		e.guessed = e.guessed && !t.informed // Else the others' word is no better.
		for _, other := range others {
			if left, ok := other.Left[id]; ok && other.Informed {
				e.learn(now.Add(left), other.Graced[id], now)
			}
		}
		if e.postpone(outage, now); !certain {
			e.extend(now.Add(e.ttl))
		}
		if !e.graced && !e.expired && e.deadline.Sub(now) < grace {
			e.deadline, e.graced = now.Add(grace), true
		}
		e.guessed = false
	}
	t.leading, t.informed = true, true
	t.requeue()
}

// BeginTerm is for a leader that has applied every entry of earlier terms. An earlier leader's revocation that hasn't come by now never will.
func (t *table) BeginTerm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.leases {
		e.revoking = false
	}
}

// Follow ends Lead.
func (t *table) Follow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leading, t.queue = false, nil
}

func (t *table) requeue() {
	t.queue = make(queue, 0, len(t.leases))
	for id, e := range t.leases {
		if e.ttl > 0 {
			t.queue = append(t.queue, appointment{e.deadline, id, e})
		}
	}
	heap.Init(&t.queue)
}

// Next returns when a lease is next due, or the zero time if none will be before the next grant.
func (t *table) Next() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.first(); first != nil {
		return first.at
	}
	return time.Time{}
}

// Due decides to revoke up to limit leases that had run out at a time. One that is not revoked is due again after retry.
func (t *table) Due(at time.Time, limit int, retry time.Duration) (ids []machine.LeaseID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for first := t.first(); first != nil && !first.at.After(at) && len(ids) < limit; first = t.first() {
		ids = append(ids, first.id)
		first.entry.expired, first.entry.revoking, first.at = true, true, at.Add(retry)
		heap.Fix(&t.queue, 0)
	}
	return ids
}

// first returns the earliest appointment that still holds. Renewals and revocations leave the queue alone, so they are caught up with here.
func (t *table) first() *appointment {
	for len(t.queue) > 0 {
		switch first := &t.queue[0]; {
		case t.leases[first.id] != first.entry:
			heap.Pop(&t.queue)
		case first.entry.deadline.After(first.at):
			first.at = first.entry.deadline
			heap.Fix(&t.queue, 0)
		default:
			return first
		}
	}
	return nil
}

// An appointment is the time at which the leader must next look at a lease.
type appointment struct {
	at    time.Time
	id    machine.LeaseID
	entry *entry
}

type queue []appointment

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].at.Before(q[j].at) }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(a any)        { *q = append(*q, a.(appointment)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
