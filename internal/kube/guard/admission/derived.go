package admission

import "sync"

// derived remembers what was built from some listers until their version moves.
type derived[Version comparable, V any] struct {
	mu      sync.Mutex
	built   bool
	version Version
	value   V
}

// at takes a version that was read before build reads the listers, so the value is never older than it.
func (d *derived[Version, V]) at(version Version, build func() (V, error)) (V, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.built || d.version != version {
		value, err := build()
		if err != nil {
			return value, err
		}
		d.built, d.version, d.value = true, version, value
	}
	return d.value, nil
}
