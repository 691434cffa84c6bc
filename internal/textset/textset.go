// Package textset remembers which recurring texts have passed a check, in bounded memory and without a lock.
package textset

import (
	"hash/maphash"
	"sync/atomic"
)

const maxText = 16 << 10

var seed = maphash.MakeSeed()

// A Set holds a bounded number of bounded texts. A new one takes the place of whichever had its hash. The zero Set is empty.
type Set struct {
	texts [512]atomic.Pointer[string]
}

func (s *Set) slot(text []byte) *atomic.Pointer[string] {
	return &s.texts[maphash.Bytes(seed, text)%uint64(len(s.texts))]
}

// Has reports whether text was added and is still remembered.
func (s *Set) Has(text []byte) bool {
	known := s.slot(text).Load()
	return known != nil && *known == string(text)
}

// Add remembers a copy of text, unless it is long.
func (s *Set) Add(text []byte) {
	if len(text) <= maxText {
		s.slot(text).Store(new(string(text)))
	}
}
