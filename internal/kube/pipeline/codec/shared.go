package codec

import (
	"bytes"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/kube/model/protofield"
)

// The sets of fields in managedFields are about half of a typical object, and a Pod's spec is another quarter. They are the
// same in all replicas of a workload, and in most revisions of one object. So an item that is kept for long has them cut out,
// and refers to one copy that the process holds for as long as any item does. Reading it puts the bytes together again.
// Where a cut falls decides only how much is saved, never what is read.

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
	var room [12]span
	spans, saved := room[:0], 0
	// share takes a part of it.raw that lies after those before it.
	share := func(part []byte) {
		if from := cap(it.raw) - cap(part); len(part) >= minCut {
			spans, saved = append(spans, span{from, from + len(part)}), saved+len(part)
		}
	}
	switch {
	case it.Format != Protobuf:
		jsonFieldSets(it.raw, share)
	case it.Kind.GVK() == podKind:
		protobufFieldSets(it.raw, share)
		podTemplate(it.raw, share)
	default:
		protobufFieldSets(it.raw, share)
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

// protobufFieldSets visits the fieldsV1 of an object's managers, which are all in its first field.
func protobufFieldSets(raw []byte, visit func(part []byte)) {
	const managedFieldsField, fieldsV1Field = 17, 7
	metadata, _, _ := protofield.Next(raw)
	for entry := range protofield.All(metadata.Bytes, managedFieldsField) {
		for set := range protofield.All(entry, fieldsV1Field) {
			// A Pod's address is a key in the set of its status. What comes before that is the same for all Pods.
			common, _, _ := bytes.Cut(set, []byte(`"f:podIPs"`))
			visit(common)
		}
	}
}

// jsonFieldSets relies on the keys being sorted.
func jsonFieldSets(raw []byte, visit func(part []byte)) {
	for {
		_, start, _ := bytes.Cut(raw, []byte(`"fieldsV1":`))
		set, after, found := bytes.Cut(start, []byte(`,"manager":`))
		if !found {
			return
		}
		visit(set)
		raw = after
	}
}

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// podTemplate visits the parts of a Pod's spec that its siblings have too: its volumes and containers, less the random
// name of the token's volume.
func podTemplate(raw []byte, visit func(part []byte)) {
	const specField, containersField = 2, 2
	const tokenVolume, randomLetters = "kube-api-access-", 5
	for spec := range protofield.All(raw, specField) {
		end := 0
		for container := range protofield.All(spec, containersField) {
			end = cap(spec) - cap(container) + len(container)
		}
		for rest := spec[:end]; len(rest) > 0; {
			var common []byte
			common, rest, _ = bytes.Cut(rest, []byte(tokenVolume))
			visit(common)
			rest = rest[min(randomLetters, len(rest)):]
		}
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

// head returns the item's first bytes. No cut lies across their end.
func (it Item) head(size int) Item {
	kept := 0
	for ; kept < len(it.cuts) && it.cuts[kept].at < size; kept++ {
		size -= len(it.cuts[kept].text.Value())
	}
	it.raw, it.cuts = it.raw[:size], it.cuts[:kept]
	return it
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
