package mvcc

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Writer stages any number of revisions in one atomic batch, and reads its own
// writes. It can't be rolled back: after an error the Store must be closed.
type Writer struct {
	store    *Store
	batch    *pebble.Batch
	revision Revision // The last one ended.
	step     int64    // Changes so far in the next.
	compact  Revision // A compaction that waits for Reveal.
	changes  []*mvccpb.KeyValue
	filed    int64 // Bytes of the values that go with the batch.
	scratch  []byte
	err      error
}

// Write opens the store's only Writer.
func (s *Store) Write() *Writer {
	return &Writer{store: s, batch: s.engine.NewBatch(), revision: s.Revision()}
}

// Revision returns the revision that holds all changes so far.
func (w *Writer) Revision() Revision { return w.revision + Revision(min(w.step, 1)) }

// Compacted is Store.Compacted, staged compactions included.
func (w *Writer) Compacted() Revision { return max(w.compact, w.store.compacted) }

// Range is Store.Range, staged changes included.
func (w *Writer) Range(q Query) ([]*mvccpb.KeyValue, int64, error) {
	if err := readable(q.Revision, w.Compacted(), w.Revision()); err != nil {
		return nil, 0, err
	}
	f, err := w.store.freeze()
	if err != nil {
		return nil, 0, err
	}
	return f.answerAndRelease(q)
}

// Put sets key, and returns the lease that it had. It keeps key and value.
func (w *Writer) Put(key, value []byte, lease int64) (oldLease int64) {
	v := version{created: w.revision + 1, number: 1, lease: lease}
	w.store.mu.RLock()
	h, _ := find(w.store.index.root, key)
	if w.store.mu.RUnlock(); !h.latest.deleted() {
		v.created, v.number, oldLease = h.latest.created, h.latest.number+1, h.latest.lease
	}
	w.stage(key, value, v)
	return oldLease
}

// Delete removes key, which must be live. It keeps key.
func (w *Writer) Delete(key []byte) { w.stage(key, nil, version{}) }

// Import adds a version that was made elsewhere; a deletion has Version 0.
// Versions must come in order of revision.
func (w *Writer) Import(kv *mvccpb.KeyValue) {
	if rev := Revision(kv.ModRevision); rev != w.revision+1 {
		w.revision, w.step = rev-1, 0
	}
	w.stage(kv.Key, kv.Value, version{created: Revision(kv.CreateRevision), number: kv.Version, lease: kv.Lease})
}

// SkipTo ends the open revision and raises the current one to at least rev.
func (w *Writer) SkipTo(rev Revision) { w.revision, w.step = max(w.Revision(), rev), 0 }

func (w *Writer) stage(key, value []byte, v version) {
	v.revision, v.step, v.size = w.revision+1, uint32(w.step), uint32(len(value))
	w.step++
	w.scratch = appendChange(v.at().appendKey(w.scratch[:0], spaceChanges), key, v)
	w.set(w.scratch[:positionKeyLen], w.scratch[positionKeyLen:])
	s, kv := w.store, v.keyValue(key)
	if len(value) > 0 {
		s.engine.values.add(v.at(), value)
		w.filed, kv.Value = w.filed+int64(v.size), value
	}
	w.changes = append(w.changes, kv)

	s.mu.Lock()
	previous := s.index.add(key, v)
	s.mu.Unlock()
	s.account(key, v, previous)
}

// EndRevision closes a transaction. One that changed nothing takes no revision.
func (w *Writer) EndRevision() { w.revision, w.step = w.Revision(), 0 }

// Compact forgets history before rev. Readers notice at Reveal, and Size soon after.
func (w *Writer) Compact(rev Revision) error {
	switch compacted := w.Compacted(); {
	case rev > w.revision:
		return ErrFuture
	case rev < compacted || rev == compacted && rev > 0:
		return ErrCompacted
	}
	w.compact = rev
	return nil
}

// SetRecord stores a record. Table 0 is this package's own.
func (w *Writer) SetRecord(t Table, name, data []byte) { w.set(recordKey(t, name), data) }

// DeleteRecord removes a record.
func (w *Writer) DeleteRecord(t Table, name []byte) {
	w.err = errors.Join(w.err, w.batch.Delete(recordKey(t, name), nil))
}

// Staged returns how many bytes wait for Commit.
func (w *Writer) Staged() int { return w.batch.Len() + int(w.filed) }

func (w *Writer) set(key, value []byte) { w.err = errors.Join(w.err, w.batch.Set(key, value, nil)) }

// Commit hands the batch to Pebble, and returns its changes in order; a deletion has Version 0.
func (w *Writer) Commit() ([]*mvccpb.KeyValue, error) {
	w.EndRevision()
	revisions := binary.BigEndian.AppendUint64(w.scratch[:0], uint64(w.revision))
	w.SetRecord(revisionsTable, nil, binary.BigEndian.AppendUint64(revisions, uint64(w.Compacted())))
	if w.err != nil {
		return nil, w.err
	}
	return w.changes, w.store.engine.commit(w.batch, w.filed, stallingBytes)
}

// Reveal shows the committed batch to readers, and ends the Writer.
func (w *Writer) Reveal() {
	s := w.store
	s.revision.Store(int64(w.revision))
	if w.compact > s.compacted {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.compact(w.compact) {
			s.helpers.Go(s.FinishCompaction)
		}
	}
}
