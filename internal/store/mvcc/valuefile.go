package mvcc

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// A value file never changes. It holds values in order of position, then a slot for each, then a footer.
// Numbers are big-endian, and checksums CRC-32C.
type (
	slot struct {
		Revision                Revision
		Step, Offset, Size, Sum uint32
	}
	footer struct{ Slots, SumOfSlots uint32 }
)

const (
	slotLen   = 24
	footerLen = 8
	// writeChunk is how much of a file is written at once.
	writeChunk = 128 << 10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("a stored value is damaged")
)

func (s slot) at() position { return position{s.Revision, int64(s.Step)} }
func (s slot) end() uint32  { return s.Offset + s.Size }

// Slots are coded by hand, since encoding/binary's reflection would be most of what a small value costs.
func (s slot) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(s.Revision))
	for _, n := range [...]uint32{s.Step, s.Offset, s.Size, s.Sum} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return b
}

func parseSlot(b []byte) slot {
	be := binary.BigEndian
	return slot{Revision(be.Uint64(b)), be.Uint32(b[8:]), be.Uint32(b[12:]), be.Uint32(b[16:]), be.Uint32(b[20:])}
}

// search returns the index of the first slot at or after a position.
func search(slots []slot, at position) (i int, found bool) {
	return slices.BinarySearchFunc(slots, at, func(s slot, at position) int { return s.at().compare(at) })
}

type valueFile struct {
	file  vfs.File
	path  string
	size  int64
	slots []slot
	// shelves counts those that hold the file. The last closes it.
	shelves atomic.Int32
}

func openValueFile(fs vfs.FS, path string) (*valueFile, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	f := &valueFile{file: file, path: path}
	if err := f.readSlots(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func (f *valueFile) readSlots() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	var end footer
	if f.size = info.Size(); f.size < footerLen {
		return f.damage("it has no footer")
	}
	if err := binary.Read(io.NewSectionReader(f.file, f.size-footerLen, footerLen), binary.BigEndian, &end); err != nil {
		return err
	}
	start := f.size - footerLen - int64(end.Slots)*slotLen
	if start < 0 || end.Slots == 0 || f.size > math.MaxUint32 {
		return f.damage("its footer is wrong")
	}
	data, err := f.read(nil, slot{Offset: uint32(start), Size: end.Slots * slotLen, Sum: end.SumOfSlots})
	if err != nil {
		return err
	}
	f.slots = make([]slot, end.Slots)
	for i := range f.slots {
		f.slots[i] = parseSlot(data[i*slotLen:])
	}
	return nil
}

// read returns the values of neighbouring slots, in one piece.
func (f *valueFile) read(room Room, run ...slot) ([]byte, error) {
	data := room.take(int(sizeOf(run)))
	if err := f.readAt(data, run[0].Offset); err != nil {
		return nil, err
	}
	for _, s := range run {
		if err := f.verify(s, data[s.Offset-run[0].Offset:][:s.Size]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (f *valueFile) readAt(data []byte, offset uint32) error {
	_, err := f.file.ReadAt(data, int64(offset))
	if errors.Is(err, io.EOF) {
		return f.damage("it is cut short")
	}
	return err
}

func (f *valueFile) verify(s slot, value []byte) error {
	if crc32.Checksum(value, castagnoli) != s.Sum {
		return f.damage(fmt.Sprintf("the bytes at %d fail their checksum", s.Offset))
	}
	return nil
}

func (f *valueFile) damage(reason string) error {
	return fmt.Errorf("%w: %s: %s", errDamaged, f.path, reason)
}

// A valueWriter makes one value file, which appears whole or not at all.
type valueWriter struct {
	fs     vfs.FS
	path   string
	file   vfs.File
	slots  []slot
	size   int64 // Of the values so far.
	buffer []byte
	err    error
}

const unfinishedSuffix = ".tmp"

func newValueWriter(fs vfs.FS, path string, category vfs.DiskWriteCategory) *valueWriter {
	w := &valueWriter{fs: fs, path: path, buffer: make([]byte, 0, writeChunk)}
	w.file, w.err = fs.Create(path+unfinishedSuffix, category)
	return w
}

func (w *valueWriter) add(at position, value []byte) {
	w.slots = append(w.slots, slot{at.revision, uint32(at.step), uint32(w.size), uint32(len(value)), crc32.Checksum(value, castagnoli)})
	w.size += int64(len(value))
	for len(w.buffer)+len(value) >= writeChunk {
		part := writeChunk - len(w.buffer)
		w.buffer, value = append(w.buffer, value[:part]...), value[part:]
		w.drain()
	}
	w.buffer = append(w.buffer, value...)
}

func (w *valueWriter) drain() {
	if w.err == nil {
		_, w.err = w.file.Write(w.buffer)
	}
	w.buffer = w.buffer[:0]
}

// finish makes the file durable under its name, and opens it. After any error so far, it leaves nothing.
func (w *valueWriter) finish() (*valueFile, error) {
	if w.file == nil {
		return nil, w.err
	}
	end := footer{Slots: uint32(len(w.slots))}
	for part := range slices.Chunk(w.slots, writeChunk/slotLen) {
		if len(w.buffer) >= writeChunk {
			w.drain()
		}
		start := len(w.buffer)
		for _, s := range part {
			w.buffer = s.appendTo(w.buffer)
		}
		end.SumOfSlots = crc32.Update(end.SumOfSlots, castagnoli, w.buffer[start:])
	}
	w.slots = nil                                                // The open file has its own.
	w.buffer, _ = binary.Append(w.buffer, binary.BigEndian, end) // It fails only for a type of no fixed size.
	if w.drain(); w.err == nil {
		w.err = w.file.SyncData()
	}
	if w.err = cmp.Or(w.err, w.file.Close()); w.err == nil {
		w.err = w.fs.Rename(w.path+unfinishedSuffix, w.path)
	}
	if w.err != nil {
		return nil, errors.Join(w.err, w.fs.Remove(w.path+unfinishedSuffix))
	}
	if err := durable.SyncDir(w.fs, w.fs.PathDir(w.path)); err != nil {
		return nil, err
	}
	return openValueFile(w.fs, w.path)
}
