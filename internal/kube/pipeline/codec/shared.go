package codec

import (
	"bytes"
	"sync"
	"unique"

	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// The sets of fields in managedFields are about half of a typical object. They are the same in all replicas of a workload,
// and in most revisions of one object. So an item that is kept for long has them cut out, and refers to one copy that the
// process holds for as long as any item does. Reading it puts the bytes together again. Where a cut falls
// decides only how much is saved, never what is read.

// A cut is a part of an item's bytes that it shares with others.
type cut struct {
	at   int // in what is left
	text unique.Handle[string]
}

const (
	// minCut is about what it costs to share a text.
	minCut = 200
	// Nothing is cut unless that saves one byte in minSaving, since every read then copies the rest too.
	minSaving = 8
)

// Shared returns the same item in less memory.
func (it Item) Shared() Item {
	var room [4]span
	spans, saved := room[:0], 0
	for s := range fieldSets(it.raw, it.Format) {
		// A Pod's address is a key in the set of its status. What comes before that is the same for all Pods.
		if own := bytes.Index(it.raw[s.from:s.to], []byte(`"f:podIPs"`)); own >= 0 {
			s.to = s.from + own
		}
		if s.to-s.from >= minCut {
			spans, saved = append(spans, s), saved+s.to-s.from
		}
	}
	if it.cuts != nil || saved == 0 || saved*minSaving < len(it.raw) {
		return it
	}
	whole, from := it.raw, 0
	it.raw, it.cuts = make([]byte, 0, len(whole)-saved), make([]cut, len(spans))
	for i, s := range spans {
		it.raw = append(it.raw, whole[from:s.from]...)
		it.cuts[i], from = cut{len(it.raw), unique.Make(string(whole[s.from:s.to]))}, s.to
	}
	it.raw = append(it.raw, whole[from:]...)
	return it
}

type span struct{ from, to int }

// fieldSets yields, in order, where an encoded object has the fieldsV1 of its managers. In protobuf they are all in its first field.
func fieldSets(raw []byte, format Format) func(yield func(span) bool) {
	return func(yield func(span) bool) {
		if format == Protobuf {
			protobufFieldSets(raw, yield)
		} else {
			jsonFieldSets(raw, yield)
		}
	}
}

func protobufFieldSets(raw []byte, yield func(span) bool) {
	const managedFieldsField, fieldsV1Field = 17, 7
	metadata, _, _ := protofield.Next(raw)
	for entry := range protofield.All(metadata.Bytes, managedFieldsField) {
		for set := range protofield.All(entry, fieldsV1Field) {
			from := cap(raw) - cap(set) // It is a part of raw.
			if !yield(span{from, from + len(set)}) {
				return
			}
		}
	}
}

// jsonFieldSets relies on the keys being sorted.
func jsonFieldSets(raw []byte, yield func(span) bool) {
	for rest := raw; ; {
		_, start, _ := bytes.Cut(rest, []byte(`"fieldsV1":`))
		set, after, found := bytes.Cut(start, []byte(`,"manager":`))
		if from := len(raw) - len(start); !found || !yield(span{from, from + len(set)}) {
			return
		}
		rest = after
	}
}

// Size returns the length of an encoded item, and 0 for a decoded one.
func (it Item) Size() int {
	size := len(it.raw)
	for _, c := range it.cuts {
		size += len(c.text.Value())
	}
	return size
}

func (it Item) appendWhole(buf []byte) []byte {
	from := 0
	for _, c := range it.cuts {
		buf, from = append(append(buf, it.raw[from:c.at]...), c.text.Value()...), c.at
	}
	return append(buf, it.raw[from:]...)
}

// A scratch is room for bytes that are needed for a moment.
type scratch struct{ bytes []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// release may be called on nil.
func (s *scratch) release() {
	const maxKept = 256 << 10
	if s != nil && cap(s.bytes) <= maxKept {
		scratches.Put(s)
	}
}

// whole returns an encoded item's bytes, which last until room is released.
func (it Item) whole() (raw []byte, room *scratch) {
	if it.cuts == nil {
		return it.raw, nil
	}
	room = scratches.Get().(*scratch)
	room.bytes = it.appendWhole(room.bytes[:0])
	return room.bytes, room
}
