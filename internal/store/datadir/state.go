package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/mvcc"
	"github.com/keelson/keelson/internal/store/raftlog"
)

// Each snapshot from a leader is a new generation of the state, in a folder of its own. The log names the one that counts.
const firstGeneration = 1

func (d *Dir) statePath(generation uint64) string { return d.path(fmt.Sprint(statePrefix, generation)) }

func (d *Dir) stateOptions() mvcc.Options {
	flushSize := min(d.opts.SegmentBytes, d.disk.affordableFlush())
	return mvcc.Options{FS: d.disk, Logger: d.opts.Logger, FlushSize: flushSize, Stopping: d.life.Done(), Damaged: d.opts.Damaged}
}

// OpenState opens the state that the log continues, as it was last flushed. A founder's holds at least the first members.
func (d *Dir) OpenState(log *raftlog.Log, o Origin) (*mvcc.Store, *machine.Machine, error) {
	path := d.statePath(log.Base().Generation)
	if err := d.checkState(path, log, o); err != nil {
		return nil, nil, err
	}
	kv, m, err := d.openState(path)
	if err == nil && m.Applied().Index == 0 && o.How == Founded {
		if err := o.found(m.Begin()); err != nil {
			return nil, nil, errors.Join(err, kv.Close())
		}
	}
	return kv, m, err
}

// checkState refuses a state that the log doesn't continue. It comes before opening it, which deletes what the log is to bring again.
func (d *Dir) checkState(path string, log *raftlog.Log, o Origin) error {
	var applied machine.EntryID
	err := mvcc.Peek(path, d.stateOptions(), func(view *mvcc.View) (err error) {
		applied, _, err = machine.Describe(view)
		return err
	})
	if err != nil {
		return blameFiles(path, err)
	}
	if applied.Index == 0 && o.How == Founded {
		applied = Founding
	}
	base := machine.LogIndex(log.Base().Index)
	if missing, found := log.Gap(); found && applied.Index < base {
		return &raftlog.DamageError{Path: missing, Reason: "it is missing"}
	}
	last, _ := log.Last()
	if applied.Index < base || applied.Index > machine.LogIndex(last) {
		reason := fmt.Sprintf("it is at entry %d, but the log in %s runs from %d to %d", applied.Index, d.member, base, last)
		return &raftlog.DamageError{Path: path, Reason: reason}
	}
	return d.checkProgress(last)
}

func (d *Dir) openState(path string) (*mvcc.Store, *machine.Machine, error) {
	kv, err := mvcc.Open(path, d.stateOptions())
	if err != nil {
		return nil, nil, blameFiles(path, err)
	}
	m, err := machine.Open(kv)
	if err != nil {
		return nil, nil, errors.Join(blameFiles(path, err), kv.Close())
	}
	return kv, m, nil
}

// blameFiles takes for damage what the system has not refused. Pebble doesn't mark a missing or shortened file as such.
func blameFiles(dir string, err error) error {
	if _, refused := errors.AsType[syscall.Errno](err); !mvcc.IsDamage(err) && (!refused || errors.Is(err, fs.ErrNotExist)) {
		return &raftlog.DamageError{Path: dir, Reason: err.Error()}
	}
	return err
}

// ReceiveState writes a leader's snapshot as the state of a generation. After an error nothing of it is left.
func (d *Dir) ReceiveState(generation uint64, snapshot io.Reader) (*mvcc.Store, error) {
	if err := d.RemoveState(generation); err != nil {
		return nil, err
	}
	kv, err := mvcc.Receive(d.statePath(generation), d.stateOptions(), snapshot)
	if err != nil {
		return nil, errors.Join(err, d.RemoveState(generation))
	}
	return kv, nil
}

// RemoveState deletes a state that is closed.
func (d *Dir) RemoveState(generation uint64) error { return d.disk.RemoveAll(d.statePath(generation)) }

// DropLeftovers deletes what a crash has left: old segments of the log, a snapshot that was half received, or
// the state that one replaced. Call it once the log has been replayed, since until then they may help to mend damage.
func (d *Dir) DropLeftovers(log *raftlog.Log) error {
	if err := log.DropLeftovers(); err != nil {
		return err
	}
	names, err := d.disk.List(d.member)
	for _, name := range names {
		if isState(name) && d.path(name) != d.statePath(log.Base().Generation) {
			err = errors.Join(err, d.disk.RemoveAll(d.path(name)))
		}
	}
	return err
}
