package cache

import "hash/maphash"

// Pairs is a small map in little memory: key, value, key, value. It serves as labels and as fields.
type Pairs []string

// Lookup returns the value of a key.
func (p Pairs) Lookup(key string) (string, bool) {
	for i := 0; i < len(p); i += 2 {
		if p[i] == key {
			return p[i+1], true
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
	for i := 0; i < len(p); i += 2 {
		if p[i+1] != "" {
			hash := maphash.Comparable(bloomSeed, [2]string{p[i], p[i+1]})
			bits |= 1<<(hash%width) | 1<<(hash>>8%width) | 1<<(hash>>16%width)
		}
	}
	return bits
}
