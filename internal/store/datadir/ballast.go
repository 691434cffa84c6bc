package datadir

import (
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/wake"
)

const (
	// The ballast is set aside, to be given up when the disk fills, so that deletion and
	// compaction can still be written. On a small disk it is a share of what is free.
	maxBallastBytes = 32 << 20
	ballastShare    = 4
	// resumeMargin is how much must be free beside the ballast for puts to resume.
	resumeMargin = 1 << 20
)

// Full reports whether a write has found no room, and there is none for the ballast yet. Puts are to be refused meanwhile.
func (d *Dir) Full() bool { return d.disk.full.Load() }

// KeepBallast lays the ballast, and again each time a full disk has room for it. It calls filled once for
// each time that the disk fills, and returns when the directory's life ends.
func (d *Dir) KeepBallast(filled func()) { d.disk.keepBallast(filled) }

func (d *disk) keepBallast(filled func()) {
	_ = d.Remove(d.ballast) // An earlier run's may be there.
	// The size stays: one that shrank with each filling would soon be too small for a flush, which frees the log.
	for size := d.ballastSize(); ; {
		size = d.layBallast(size)
		select {
		case <-d.filled:
		case <-d.life.Done():
			return
		}
		filled()
		for d.waiting.Load() > 0 || d.free() < size+resumeMargin {
			if !wake.Sleep(d.life, roomRetry) {
				return
			}
		}
		d.full.Store(false)
		d.logger.Info("the disk has room again: puts resume")
	}
}

// affordableFlush is a size of flush that leaves most of the ballast's room to the log.
func (d *disk) affordableFlush() int64 {
	const flushesInBallast, smallest = 4, 256 << 10
	return int64(max(d.ballastSize()/flushesInBallast, smallest))
}

func (d *disk) ballastSize() uint64 { return min(maxBallastBytes, d.free()/ballastShare) }

// free returns the bytes that can still be written. If that can't be known, only a write will tell.
func (d *disk) free() uint64 {
	usage, err := d.GetDiskUsage(d.PathDir(d.ballast))
	if err != nil {
		return math.MaxUint64
	}
	return usage.AvailBytes
}

// layBallast returns how much it has reserved.
func (d *disk) layBallast(size uint64) uint64 {
	if d.noSync { // The data is disposable, and often in memory.
		return 0
	}
	f, err := d.FS.OpenReadWrite(d.ballast, vfs.WriteCategoryUnspecified)
	if err == nil {
		err = errors.Join(f.Preallocate(0, int64(size)), f.Close())
	}
	if err != nil {
		d.logger.Debug("no ballast", "error", err) // Not every filesystem can reserve space.
		return 0
	}
	return size
}
