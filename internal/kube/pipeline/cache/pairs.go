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

// A Fingerprint is a Bloom filter of one word: two bits for each pair.
type Fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

// Fingerprint leaves out empty values, which say little and are what a missing key gives.
func (p Pairs) Fingerprint() (bits Fingerprint) {
	for i := 0; i < len(p); i += 2 {
		if p[i+1] != "" {
			hash := maphash.Comparable(fingerprintSeed, [2]string{p[i], p[i+1]})
			bits |= 1<<(hash%64) | 1<<(hash/64%64)
		}
	}
	return bits
}
