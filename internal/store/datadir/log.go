package datadir

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/keelson/keelson/internal/store/raftlog"
)

func (d *Dir) logOptions() raftlog.Options {
	return raftlog.Options{FS: d.disk, Dir: d.member, SegmentSize: d.opts.SegmentBytes}
}

// OpenLog returns the log and the origin in it. In a directory without data, it creates a log for the origin that first returns.
func (d *Dir) OpenLog(first func() (Origin, error)) (log *raftlog.Log, o Origin, err error) {
	if log, err = raftlog.Open(d.logOptions()); errors.Is(err, raftlog.ErrNoLog) {
		if err := d.checkNoData(); err != nil {
			return nil, o, err
		}
		if o, err = first(); err == nil {
			log, err = d.createLog(o)
		}
		return log, o, err
	} else if err != nil {
		return nil, o, err
	}
	if path, size := log.Trimmed(); size > 0 {
		d.opts.Logger.Warn("trimmed the torn end of the log", "file", path, "bytes", size)
	}
	if err := json.Unmarshal(log.Origin(), &o); err != nil {
		return nil, o, errors.Join(err, log.Close())
	}
	return log, o, nil
}

func (d *Dir) checkNoData() error {
	switch names, err := d.disk.List(d.member); {
	case err != nil:
		return err
	case slices.ContainsFunc(names, isState):
		return &raftlog.DamageError{Path: d.member, Reason: "it holds a state but no log"}
	case slices.Contains(names, progressName):
		return &raftlog.DamageError{Path: d.member, Reason: "it holds " + progressName + " but no log"}
	}
	return nil
}

func (d *Dir) createLog(o Origin) (*raftlog.Log, error) {
	base := raftlog.Base{Generation: firstGeneration}
	if o.How != Joined {
		base.Index, base.Term = uint64(Founding.Index), uint64(Founding.Term)
	}
	data, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	log, err := raftlog.Create(d.logOptions(), data, base)
	if err != nil {
		return nil, err
	}
	return log, nil
}
