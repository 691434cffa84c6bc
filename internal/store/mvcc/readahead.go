package mvcc

import "slices"

// readAheadBytes is how much of a file a readAhead takes at once.
const readAheadBytes = 256 << 10

// readAhead reads the values of versions that come in order of position, with one system call for many.
type readAhead struct {
	pin
	file   *valueFile
	slots  []slot // Those in buffer that haven't been passed.
	start  uint32 // Where in the file buffer begins.
	buffer []byte
}

// value returns bytes that must not be changed, and that are valid until the next call. An empty value is in no file.
func (r *readAhead) value(v version) ([]byte, error) {
	if v.size == 0 {
		return nil, nil
	}
	if value, ok := r.unfiled(v.at()); ok {
		return value, nil
	}
	for len(r.slots) > 0 && r.slots[0].at() != v.at() {
		r.slots = r.slots[1:]
	}
	if len(r.slots) == 0 {
		if err := r.load(v.at()); err != nil {
			return nil, r.report(err)
		}
	}
	s := r.slots[0]
	value := r.buffer[s.Offset-r.start:][:s.Size:s.Size]
	return value, r.report(r.file.verify(s, value))
}

func (r *readAhead) load(at position) error {
	f, slots, err := r.locate(at)
	if err != nil {
		return err
	}
	start, count := slots[0].Offset, 1
	for count < len(slots) && slots[count].end()-start <= readAheadBytes {
		count++
	}
	size := int(slots[count-1].end() - start)
	r.buffer = slices.Grow(r.buffer[:0], size)[:size]
	if err := f.readAt(r.buffer, start); err != nil {
		return err
	}
	r.file, r.slots, r.start = f, slots[:count], start
	return nil
}
