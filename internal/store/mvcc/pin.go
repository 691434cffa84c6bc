package mvcc

import (
	"errors"
	"fmt"
	"slices"
	"sort"
)

// A pin is the values of one moment. It must be released.
type pin struct {
	*shelf
	recent []recentValue
	of     *values
}

func (v *values) pin() pin {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.pinLocked()
}

func (v *values) pinLocked() pin {
	v.shelf.users.Add(1)
	return pin{v.shelf, v.recent, v}
}

// locate finds a value among the files, and returns the slots from its own on.
func (p pin) locate(at position) (*valueFile, []slot, error) {
	after := sort.Search(len(p.files), func(i int) bool { return p.files[i].slots[0].at().compare(at) > 0 })
	if after > 0 {
		f := p.files[after-1]
		if i, found := search(f.slots, at); found {
			return f, f.slots[i:], nil
		}
	}
	return nil, nil, fmt.Errorf("%w: %s lacks the file with revision %d", errDamaged, p.of.dir, at.revision)
}

// unfiled returns a value that is in no file yet. It must not be changed.
func (p pin) unfiled(at position) ([]byte, bool) {
	if len(p.recent) == 0 || at.compare(p.recent[0].at) < 0 {
		return nil, false
	}
	i, found := slices.BinarySearchFunc(p.recent, at, func(r recentValue, at position) int { return r.at.compare(at) })
	if !found {
		return nil, false
	}
	return p.recent[i].value, true
}

// fill gives each its value, reading in the order of the disk.
func (p pin) fill(wants []wanted, room Room) (err error) {
	slices.SortFunc(wants, func(a, b wanted) int { return a.at.compare(b.at) })
	for count := 0; len(wants) > 0 && err == nil; wants = wants[count:] {
		count, err = p.fillFirst(wants, room)
	}
	return p.report(err)
}

// report returns err, and tells the store's owner if it is damage.
func (p pin) report(err error) error {
	if errors.Is(err, errDamaged) {
		p.of.damaged(err)
	}
	return err
}

// maxRun bounds the neighbours that share one read, and so the memory that one of them can keep alive.
const maxRun = 16 << 10

// fillFirst does as many as lie next to each other, and returns how many.
func (p pin) fillFirst(wants []wanted, room Room) (count int, err error) {
	if value, ok := p.unfiled(wants[0].at); ok {
		wants[0].kv.Value = append(room.take(len(value))[:0], value...)
		return 1, nil
	}
	f, slots, err := p.locate(wants[0].at)
	if err != nil {
		return 0, err
	}
	for count = 1; count < min(len(wants), len(slots)); count++ {
		if next := slots[count]; next.at() != wants[count].at || next.end()-slots[0].Offset > maxRun {
			break
		}
	}
	data, err := f.read(room, slots[:count]...)
	for i := 0; i < count && err == nil; i++ {
		wants[i].kv.Value, data = slices.Clip(data[:slots[i].Size]), data[slots[i].Size:]
	}
	return count, err
}
