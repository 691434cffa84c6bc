package mvcc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// maxCopiedItem bounds a key or value in a copy. No request can be larger.
const maxCopiedItem = 256 << 20

// View is the whole store as one Commit left it. It must be closed.
type View struct{ cursor }

// View freezes the store's content, at no cost to the writer.
func (s *Store) View() (*View, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c, err := s.openCursor()
	return &View{c}, err
}

// Records visits the records of t in order of name. What visit gets is valid only during the call.
func (v *View) Records(t Table, visit func(name, data []byte) error) error {
	return scan(v.iter, recordKey(t, nil), recordKey(t+1, nil), func(key, data []byte) error { return visit(key[2:], data) })
}

// Revisions returns the current and the compacted revision, as etcd's messages and backups have them.
func (v *View) Revisions() (current, compacted int64, err error) {
	now, oldest, err := v.revisions()
	return int64(now), int64(oldest), err
}

func (v *View) revisions() (current, compacted Revision, err error) {
	current = 1
	err = v.Records(revisionsTable, func(_, data []byte) error {
		if len(data) != 16 {
			return errors.New("malformed record of revisions")
		}
		current, compacted = Revision(binary.BigEndian.Uint64(data)), Revision(binary.BigEndian.Uint64(data[8:]))
		return nil
	})
	return current, compacted, err
}

// Versions visits all stored versions in order of revision and step; a deletion
// has Version 0. Those that are compacted but not yet swept are among them. What visit gets is valid only during the call.
func (v *View) Versions(visit func(kv *mvccpb.KeyValue, step int64) error) error {
	return v.versions((&readAhead{pin: v.values}).value, visit)
}

// Outline is Versions for those who only measure. It reads no value, and gives as many zeros in its place.
func (v *View) Outline(visit func(kv *mvccpb.KeyValue, step int64) error) error {
	var zeros []byte
	return v.versions(func(ver version) ([]byte, error) {
		zeros = slices.Grow(zeros, int(ver.size))
		return zeros[:ver.size], nil
	}, visit)
}

func (v *View) versions(value func(version) ([]byte, error), visit func(kv *mvccpb.KeyValue, step int64) error) error {
	kv := &mvccpb.KeyValue{}
	return v.changes(func(key []byte, ver version) (err error) {
		if kv.Value, err = value(ver); err != nil {
			return err
		}
		kv.Key = key
		ver.describe(kv)
		return visit(kv, int64(ver.step))
	})
}

// changes visits all stored versions in order. The key is valid only during the call.
func (c cursor) changes(visit func(key []byte, v version) error) error {
	return scan(c.iter, []byte{spaceChanges}, []byte{spaceChanges + 1}, func(at, data []byte) error {
		key, v, err := parseChange(at, data)
		if err != nil {
			return err
		}
		return visit(key, v)
	})
}

func newChecksum() hash.Hash32 { return crc32.New(castagnoli) }

// CopyTo streams the view for Receive: pairs of length-prefixed keys and
// values, an empty pair, and a checksum. A version's value comes just before its change.
func (v *View) CopyTo(to io.Writer) error {
	sum := newChecksum()
	w := bufio.NewWriterSize(io.MultiWriter(to, sum), 256<<10)
	var head, change []byte
	values := readAhead{pin: v.values}
	pair := func(key, value []byte) error {
		head = binary.BigEndian.AppendUint32(head[:0], uint32(len(key)))
		head = append(binary.BigEndian.AppendUint32(head, uint32(len(value))), key...)
		if _, err := w.Write(head); err != nil {
			return err
		}
		_, err := w.Write(value)
		return err
	}
	err := v.changes(func(key []byte, ver version) error {
		value, err := values.value(ver)
		if err == nil && len(value) > 0 {
			change = ver.at().appendKey(change[:0], spaceValues)
			err = pair(change, value)
		}
		if err != nil {
			return err
		}
		change = appendChange(ver.at().appendKey(change[:0], spaceChanges), key, ver)
		return pair(change[:positionKeyLen], change[positionKeyLen:])
	})
	if err == nil {
		err = scan(v.iter, []byte{spaceRecords}, nil, pair)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(pair(nil, nil), w.Flush()); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

// Receive builds a durable store in the new directory dir from what CopyTo wrote.
func Receive(dir string, opts Options, from io.Reader) (*Store, error) {
	e, err := openEngine(dir, opts, false)
	if err != nil {
		return nil, err
	}
	s := &Store{opts: opts, engine: e, index: newIndex()}
	if err = e.fill(bufio.NewReaderSize(from, 256<<10)); err == nil {
		err = s.load()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("receive %s: %w", dir, err), e.close())
	}
	return s, nil
}

func (e *engine) fill(from io.Reader) error {
	sum := newChecksum()
	r := io.TeeReader(from, sum)
	var item bytes.Buffer
	var filed int64
	for {
		var head [8]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return err
		}
		keyLen, valueLen := int64(binary.BigEndian.Uint32(head[:])), int64(binary.BigEndian.Uint32(head[4:]))
		if keyLen == 0 {
			break
		}
		if keyLen > maxCopiedItem || valueLen > maxCopiedItem {
			return fmt.Errorf("an item of %d bytes is over the limit", keyLen+valueLen)
		}
		item.Reset()
		if _, err := io.CopyN(&item, r, keyLen+valueLen); err != nil {
			return err
		}
		key, value := item.Bytes()[:keyLen], item.Bytes()[keyLen:]
		if key[0] == spaceValues && keyLen == positionKeyLen {
			e.values.add(parsePosition(key), bytes.Clone(value))
			filed += valueLen
			continue
		}
		batch := e.NewBatch()
		if err := errors.Join(batch.Set(key, value, nil), e.commit(batch, filed, maxBacklog*maxFlushSize)); err != nil {
			return err
		}
		filed = 0
	}
	var want [4]byte
	if _, err := io.ReadFull(from, want[:]); err != nil {
		return err
	}
	if binary.BigEndian.Uint32(want[:]) != sum.Sum32() {
		return errors.New("the checksum does not match")
	}
	return e.flushUntil(e.stopping)
}
