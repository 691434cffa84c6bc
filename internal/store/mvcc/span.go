package mvcc

// Span is the keys from From up to, but without, To. An empty To means no end.
type Span struct{ From, To string }

// All holds every key.
var All = Span{}

// SpanOf reads etcd's notation: no end means the key alone, and an end of
// "\x00" means every key from key on.
func SpanOf(key, end []byte) Span {
	switch string(end) {
	case "":
		to := string(key) + "\x00"
		return Span{to[:len(key)], to}
	case "\x00":
		return Span{From: string(key)}
	}
	return Span{string(key), string(end)}
}

// Contains reports whether key is in s.
func (s Span) Contains(key string) bool { return key >= s.From && !s.endsBefore(key) }

// Single reports whether s holds From and nothing else.
func (s Span) Single() bool {
	n := len(s.From)
	return len(s.To) == n+1 && s.To[n] == 0 && s.To[:n] == s.From
}

func (s Span) endsBefore(key string) bool { return s.To != "" && key >= s.To }
