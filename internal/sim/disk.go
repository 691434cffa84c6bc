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

// Disk is a filesystem in memory that can lose power, hang, slow down and fill up.
type Disk struct {
	vfs.FS
	memory *vfs.MemFS

	mu        sync.Mutex
	random    *rand.Rand
	syncDelay time.Duration
	hung      chan struct{}
	full      bool
	syncs     int
	fuse      int // Changes left before blown is called.
	blown     func()
}

// NewDisk returns an empty disk.
func NewDisk(seed uint64) *Disk { return newDisk(vfs.NewCrashableMem(), seed) }

func newDisk(memory *vfs.MemFS, seed uint64) *Disk {
	d := &Disk{memory: memory, random: rand.New(rand.NewPCG(seed, 2))}
	d.FS = errorfs.Wrap(memory, errorfs.InjectorFunc(d.intercept))
	return d
}

// PowerCut returns the disk as it would come back: all that was synced, and perhaps parts of the rest.
func (d *Disk) PowerCut() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	survivors := vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 0, 50, 100}[d.random.IntN(4)], RNG: d.random}
	return newDisk(d.memory.CrashClone(survivors), d.random.Uint64())
}

// Before calls do just before the nth change or sync from now.
func (d *Disk) Before(n int, do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fuse, d.blown = n, do
}

// SlowDown makes each sync of the log take delay.
func (d *Disk) SlowDown(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.syncDelay = delay
}

// Hang blocks syncs of the log until Heal.
func (d *Disk) Hang() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hung == nil {
		d.hung = make(chan struct{})
	}
}

// Fill makes writes to the log find no room until Heal.
func (d *Disk) Fill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = true
}

// Heal ends all faults.
func (d *Disk) Heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hung != nil {
		close(d.hung)
	}
	d.syncDelay, d.hung, d.full, d.fuse = 0, nil, false, 0
}

// Syncs counts the syncs so far.
func (d *Disk) Syncs() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncs
}

// intercept stalls only the log: Pebble holds mutexes across some of its
// syncs, and a bubble's clock stands still while a goroutine waits for a mutex.
func (d *Disk) intercept(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
		return nil
	}
	sync, log := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData, strings.Contains(op.Path, "raft-")
	d.mu.Lock()
	d.fuse--
	if sync {
		d.syncs++
	}
	blows, blown, delay, hung, full := d.fuse == 0, d.blown, d.syncDelay, d.hung, d.full
	d.mu.Unlock()
	if blows {
		blown()
	}
	if log && full && op.Kind == errorfs.OpFileWriteAt {
		return syscall.ENOSPC
	}
	if log && sync {
		if hung != nil {
			<-hung
		}
		time.Sleep(delay)
	}
	return nil
}
