package mvcc

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	valuesPrefix  = "values-"
	valuesPattern = valuesPrefix + "%016x.dat"
)

// values keeps the values beside Pebble, where reading one is a single system call and writing one copies it once.
//
//   - A value is added before its change is committed, and is durable before that is. So files may be ahead of Pebble.
//   - A value is dropped only once its change is durably erased.
//   - Files in order of name are in order of position. Where a crash has left two that overlap, the later one counts.
type values struct {
	fs       vfs.FS
	dir      string
	fileSize int64
	damaged  func(error)
	next     uint64 // The number of the next file. Only flush changes it.
	// obsolete are the files that a rewrite has yet to remove, in order. Only a sweep uses it.
	obsolete []string
	waiting  atomic.Int64 // Bytes of the recent values.

	mu     sync.RWMutex
	shelf  *shelf
	recent []recentValue // Not yet in a file.
}

type recentValue struct {
	at    position
	value []byte
}

// A shelf is the files of one moment. They stay open, even if they are replaced, until its last user has gone.
type shelf struct {
	files []*valueFile
	users atomic.Int64
}

func newShelf(files []*valueFile) *shelf {
	s := &shelf{files: files}
	s.users.Store(1)
	for _, f := range files {
		f.shelves.Add(1)
	}
	return s
}

func (s *shelf) release() {
	if s.users.Add(-1) > 0 {
		return
	}
	for _, f := range s.files {
		if f.shelves.Add(-1) == 0 {
			_ = f.file.Close() // It was only read.
		}
	}
}

// load opens the files, and leaves out what they hold past revision. The log will bring that again.
// It returns those of which nothing counts, to be removed in that order once the others have proved whole.
func (v *values) load(revision Revision) (surplus []string, err error) {
	names, err := v.fs.List(v.dir)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, valuesPrefix) })
	slices.Sort(names)
	var files []*valueFile
	defer func() { v.reshelve(func([]*valueFile) []*valueFile { return files }) }()
	limit := position{revision: revision + 1}
	for _, name := range slices.Backward(names) {
		var number uint64
		if _, err := fmt.Sscanf(name, valuesPattern, &number); err != nil || name != fmt.Sprintf(valuesPattern, number) {
			if strings.HasSuffix(name, unfinishedSuffix) {
				_ = v.fs.Remove(v.fs.PathJoin(v.dir, name)) // It only takes room.
			}
			continue
		}
		v.next = max(v.next, number+1)
		f, err := openValueFile(v.fs, v.fs.PathJoin(v.dir, name))
		if err != nil {
			return nil, err
		}
		if count, _ := search(f.slots, limit); count > 0 {
			f.slots, limit = f.slots[:count], f.slots[0].at()
			files = slices.Insert(files, 0, f)
		} else {
			_ = f.file.Close() // It was only read.
			surplus = append(surplus, f.path)
		}
	}
	return surplus, nil
}

// reshelve changes the list of files. Edit runs with mu held, and gets a copy.
func (v *values) reshelve(edit func([]*valueFile) []*valueFile) {
	v.mu.Lock()
	old := v.shelf
	v.shelf = newShelf(edit(slices.Clone(old.files)))
	v.mu.Unlock()
	old.release()
}

func (v *values) close() { v.reshelve(func([]*valueFile) []*valueFile { return nil }) }

// add keeps value, which must follow all others.
func (v *values) add(at position, value []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.recent = append(v.recent, recentValue{at, value})
	v.waiting.Add(int64(len(value)))
}

// flush makes all that has been added durable. One call runs at a time.
func (v *values) flush() error {
	for left := len(v.unfiled()); left > 0; {
		w := newValueWriter(v.fs, v.fs.PathJoin(v.dir, fmt.Sprintf(valuesPattern, v.next)), vfs.WriteCategoryUnspecified)
		for rest := v.unfiled(); left > 0 && w.size < 2*v.fileSize; rest, left = rest[1:], left-1 {
			w.add(rest[0].at, rest[0].value)
		}
		f, err := w.finish()
		if err != nil {
			return err
		}
		v.next++
		v.waiting.Add(-w.size)
		v.reshelve(func(files []*valueFile) []*valueFile {
			v.recent = slices.Clone(v.recent[len(f.slots):])
			return append(files, f)
		})
	}
	return nil
}

func (v *values) unfiled() []recentValue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.recent
}

// valuesFirst is Pebble's filesystem. Whatever sets a flush off, the values get to the disk before it.
type valuesFirst struct {
	vfs.FS
	engine *engine
}

func (fs valuesFirst) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	isTable := strings.HasSuffix(name, ".sst")
	if isTable && fs.engine.failed.Load() {
		time.Sleep(failedRetry)
		return nil, ErrClosed
	}
	if isTable && category != Rewrites {
		if err := fs.engine.values.flush(); err != nil {
			return nil, err
		}
	}
	return fs.FS.Create(name, category)
}

// filedBytes returns the size of the files, and of the values that they hold.
func (s *shelf) filedBytes() (files, values int64) {
	for _, f := range s.files {
		files, values = files+f.size, values+sizeOf(f.slots)
	}
	return files, values
}
