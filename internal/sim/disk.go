package sim

import (
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Disk is a filesystem in memory that can lose power, hang, slow down, fill up, and fail reads and syncs.
type Disk struct {
	vfs.FS
	memory *memoryFS

	mu        sync.Mutex
	random    *rand.Rand
	syncDelay time.Duration
	hung      chan struct{}
	failing   string
	failSync  bool
	failReads bool
	pages     map[string]*pageCache // Of the log's segments, by path.
	capacity  int64                 // 0 means no limit.
	syncs     int
	fuse      int // Changes left before blown is called.
	blown     func()
}

// NewDisk returns an empty disk.
func NewDisk(seed uint64) *Disk { return newDisk(vfs.NewCrashableMem(), seed) }

func newDisk(memory *vfs.MemFS, seed uint64) *Disk {
	d := &Disk{memory: &memoryFS{MemFS: memory}, pages: map[string]*pageCache{}, random: rand.New(rand.NewPCG(seed, 2))}
	d.FS = errorfs.Wrap(d.memory, errorfs.InjectorFunc(d.intercept))
	return d
}

// PowerCut returns the disk as it would come back: all that was synced, and perhaps parts of the rest.
func (d *Disk) PowerCut() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	survivors := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 0, 50, 100}[d.random.IntN(4)], RNG: d.random}
	after := d.memory.CrashClone(survivors)
	for path, cache := range d.pages {
		cache.eraseLost(after, path)
	}
	return newDisk(after, d.random.Uint64())
}

// Before calls do just before the nth change or sync from now.
func (d *Disk) Before(n int, do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fuse, d.blown = n, do
}

// SlowDown makes each sync take delay.
func (d *Disk) SlowDown(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.syncDelay = delay
}

// Hang blocks writes and syncs until Heal.
func (d *Disk) Hang() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hung == nil {
		d.hung = make(chan struct{})
	}
}

// FailTables makes each write of a table or value file under dir fail, after a second, until Heal.
// The error is that of a shortage, which a member waits out.
func (d *Disk) FailTables(dir string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing = dir
}

// FailNextSync makes one sync of the log, a table or a value file fail, unless Heal comes first.
func (d *Disk) FailNextSync() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failSync = true
}

// FailReads makes reads of the log, tables and value files fail until Heal.
func (d *Disk) FailReads() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failReads = true
}

// Fill makes writes find no room until Heal.
func (d *Disk) Fill() { d.Resize(1) }

// Resize makes writes find no room once the files amount to capacity, until Heal.
func (d *Disk) Resize(capacity int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = capacity
}

func (d *Disk) limit() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.capacity
}

// Used returns the bytes of all files.
func (d *Disk) Used() int64 { return d.sizeOf("/") }

func (d *Disk) sizeOf(path string) (size int64) {
	if info, err := d.memory.Stat(path); err == nil && !info.IsDir() {
		return info.Size()
	}
	names, _ := d.memory.List(path) // What has just been removed takes no room.
	for _, name := range names {
		size += d.sizeOf(d.PathJoin(path, name))
	}
	return size
}

// GetDiskUsage is vfs.FS's.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if capacity := d.limit(); capacity > 0 {
		return vfs.DiskUsage{AvailBytes: uint64(max(capacity-d.Used(), 0))}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 40}, nil
}

// OpenReadWrite is vfs.FS's. On a disk with a capacity, reserved space takes room.
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := d.FS.OpenReadWrite(name, category, opts...)
	if err == nil && isLog(name) {
		f = d.cached(f, name)
	}
	if err != nil || d.limit() == 0 {
		return f, err
	}
	return reserving{f}, nil
}

type reserving struct{ vfs.File }

func (f reserving) Preallocate(offset, length int64) error {
	_, err := f.WriteAt(make([]byte, length), offset)
	return err
}

// Heal ends all faults.
func (d *Disk) Heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hung != nil {
		close(d.hung)
	}
	d.syncDelay, d.hung, d.failing, d.capacity, d.fuse = 0, nil, "", 0, 0
	d.failSync, d.failReads = false, false
}

// Syncs counts the syncs so far.
func (d *Disk) Syncs() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncs
}

// intercept stalls only the log, tables and value files: Pebble holds mutexes across writes of its
// manifest, and a bubble's clock stands still while a goroutine waits for a mutex.
func (d *Disk) intercept(op errorfs.Op) error {
	log, table := isLog(op.Path), strings.HasSuffix(op.Path, ".sst") || strings.Contains(op.Path, "/values-")
	if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
		d.mu.Lock()
		defer d.mu.Unlock()
		if (log || table) && d.failReads && op.Kind == errorfs.OpFileReadAt {
			return syscall.EIO
		}
		return nil
	}
	sync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
	d.mu.Lock()
	d.fuse--
	if sync {
		d.syncs++
	}
	blows, blown, delay, hung, capacity := d.fuse == 0, d.blown, d.syncDelay, d.hung, d.capacity
	failing := d.failing != "" && strings.HasPrefix(op.Path, d.failing)
	d.mu.Unlock()
	if blows {
		blown()
	}
	write := op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt
	if table && write && failing {
		time.Sleep(time.Second)
		return syscall.EMFILE
	}
	if (log || table) && write && capacity > 0 && d.Used() >= capacity {
		return syscall.ENOSPC
	}
	if (log || table) && (write || sync) && hung != nil {
		<-hung
	}
	if (log || table) && sync {
		time.Sleep(delay)
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.failSync {
			d.failSync = false
			return syscall.EIO
		}
	}
	return nil
}

func isLog(path string) bool { return strings.Contains(path, "raft-") }
