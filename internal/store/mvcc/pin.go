package mvcc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"go.etcd.io/etcd/api/v3/mvccpb"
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

// read returns a copy of a version's value. An empty one is in no file.
func (p pin) read(v version) ([]byte, error) {
	if v.size == 0 {
		return nil, nil
	}
	kv := &mvccpb.KeyValue{}
	err := p.fill([]wanted{{v.at, kv}})
	return kv.Value, err
}

// fill gives each its value, reading in the order of the disk.
func (p pin) fill(wants []wanted) (err error) {
	slices.SortFunc(wants, func(a, b wanted) int { return a.at.compare(b.at) })
	for count := 0; len(wants) > 0 && err == nil; wants = wants[count:] {
		count, err = p.fillFirst(wants)
	}
	if errors.Is(err, errDamaged) {
		p.of.damaged(err)
	}
	return err
}

// maxRun bounds the neighbours that share one read, and so the memory that one of them can keep alive.
const maxRun = 16 << 10

// fillFirst does as many as lie next to each other, and returns how many.
func (p pin) fillFirst(wants []wanted) (count int, err error) {
	if first := wants[0]; len(p.recent) > 0 && first.at.compare(p.recent[0].at) >= 0 {
		if i, found := slices.BinarySearchFunc(p.recent, first.at, func(r recentValue, at position) int { return r.at.compare(at) }); found {
			first.kv.Value = bytes.Clone(p.recent[i].value)
			return 1, nil
		}
	}
	f, slots, err := p.locate(wants[0].at)
	if err != nil {
		return 0, err
	}
	for count = 1; count < min(len(wants), len(slots)); count++ {
		if next := slots[count]; next.at() != wants[count].at || next.Offset+next.Size-slots[0].Offset > maxRun {
			break
		}
	}
	data, err := f.read(slots[:count]...)
	for i := 0; i < count && err == nil; i++ {
		wants[i].kv.Value, data = slices.Clip(data[:slots[i].Size]), data[slots[i].Size:]
	}
	return count, err
}
