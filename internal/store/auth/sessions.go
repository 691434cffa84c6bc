package auth

import (
	"cmp"
	"maps"
	"sync"
	"time"
)

// DefaultTokenTTL is etcd's.
const DefaultTokenTTL = 5 * time.Minute

// Sessions are the simple tokens that one member has seen given out, by their digests.
// They are in memory only, and one ends when it hasn't been used on this member for a while.
type Sessions struct {
	mu      sync.Mutex
	ttl     time.Duration
	open    map[string]session
	sweepAt int
}

type session struct {
	user string
	used time.Time
}

// SetTTL says for how long a token may go unused.
func (s *Sessions) SetTTL(ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ttl = ttl
}

func (s *Sessions) idle(_ string, x session) bool {
	return time.Since(x.used) > cmp.Or(s.ttl, DefaultTokenTTL)
}

// Begin records a token.
func (s *Sessions) Begin(digest, user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[string]session{}
	}
	if len(s.open) >= s.sweepAt {
		maps.DeleteFunc(s.open, s.idle)
		s.sweepAt = 2 * len(s.open)
	}
	s.open[digest] = session{user, time.Now()}
}

// Use returns a token's user, and restarts its time.
func (s *Sessions) Use(digest string) (user string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x, ok := s.open[digest]
	if !ok || s.idle(digest, x) {
		return "", false
	}
	s.open[digest] = session{x.user, time.Now()}
	return x.user, true
}

// End voids a user's tokens.
func (s *Sessions) End(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.open, func(_ string, x session) bool { return x.user == user })
}

// EndAll voids all tokens.
func (s *Sessions) EndAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.open)
}
