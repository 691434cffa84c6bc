package sim

import (
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// memoryFS keeps a power cut apart from the three calls in which Pebble's MemFS takes its read lock twice.
// A clone that asked for the write lock in between would wait for the first, and the second for the clone.
type memoryFS struct {
	*vfs.MemFS
	cloning sync.Mutex
}

func (m *memoryFS) CrashClone(cfg vfs.CrashCloneCfg) *vfs.MemFS {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return m.MemFS.CrashClone(cfg)
}

func (m *memoryFS) Lock(name string) (io.Closer, error) {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return m.MemFS.Lock(name)
}

func (m *memoryFS) Link(oldname, newname string) error {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return m.MemFS.Link(oldname, newname)
}

func (m *memoryFS) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	m.cloning.Lock()
	defer m.cloning.Unlock()
	return m.MemFS.ReuseForWrite(oldname, newname, category)
}
