package cache

import (
	"encoding/binary"
	"hash/maphash"
)

// Pairs is a small map that serves as labels and as fields: key, value, key, value, each after its length.
// It is one string because every object has two of them, and the garbage collector must follow each pointer in the cache.
type Pairs string

// NewPairs takes keys and values in turn.
func NewPairs(texts ...string) Pairs {
	joined := make([]byte, 0, 512)
	for _, text := range texts {
		joined = append(binary.AppendUvarint(joined, uint64(len(text))), text...)
	}
	return Pairs(joined)
}

func (p Pairs) next() (text string, rest Pairs) {
	size, at := uint64(p[0]), 1
	if size >= 0x80 {
		size, at = binary.Uvarint([]byte(p[:min(len(p), binary.MaxVarintLen32)]))
	}
	return string(p[at:][:size]), p[at:][size:]
}

func (p Pairs) all(yield func(key, value string) bool) {
	for p != "" {
		var key, value string
		key, p = p.next()
		if value, p = p.next(); !yield(key, value) {
			return
		}
	}
}

// Lookup returns the value of a key.
func (p Pairs) Lookup(key string) (string, bool) {
	for candidate, value := range p.all {
		if candidate == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether a key is there.
func (p Pairs) Has(key string) bool {
	_, found := p.Lookup(key)
	return found
}

// Get returns the value of a key, or "".
func (p Pairs) Get(key string) string {
	value, _ := p.Lookup(key)
	return value
}

// A Fingerprint is two Bloom filters of one word each. Sharing one would fill it, and let every eighth object through.
type Fingerprint struct {
	labels uint64
	fields uint32
}

// FingerprintOf leaves out empty values, which say little and are what a missing key gives.
func FingerprintOf(labels, fields Pairs) Fingerprint {
	return Fingerprint{labels.bloom(64), uint32(fields.bloom(32))}
}

var bloomSeed = maphash.MakeSeed()

// bloom sets three of so many bits for each pair.
func (p Pairs) bloom(width uint64) (bits uint64) {
	for key, value := range p.all {
		if value != "" {
			hash := maphash.Comparable(bloomSeed, [2]string{key, value})
			bits |= 1<<(hash%width) | 1<<(hash>>8%width) | 1<<(hash>>16%width)
		}
	}
	return bits
}
