package mvcc

import (
	"context"
	"errors"
	"slices"

	"github.com/keelson/keelson/internal/store/raftlog"
)

// A file is left as it is while less than one part in tolerated of it is garbage.
const tolerated = 16

// remains are what is still needed of a file.
type remains struct {
	*valueFile
	kept []slot
}

// rewrite gives back the space of the changes that have been erased, all of which lie before a position.
// It takes a few neighbouring files at a time, so that a nearly full disk has room for that.
func (e *engine) rewrite(ctx context.Context, before position, thorough bool) error {
	flushed, err := e.AsyncFlush() // Or a crash could bring back a change whose value is gone.
	if err != nil {
		return err
	}
	select {
	case <-flushed:
	case <-ctx.Done():
		return ctx.Err()
	}
	groups, err := e.planRewrite(before)
	if err != nil {
		return err
	}
	var postponed error
	for _, group := range groups {
		if first := group[0]; len(group) == 1 && !first.worthRewriting(thorough) {
			continue
		}
		if err := errors.Join(ctx.Err(), e.values.merge(group)); errors.Is(err, ErrPostponed) {
			postponed = err // Another group may fit, and make room for this one.
		} else if err != nil {
			return err
		}
	}
	return errors.Join(postponed, e.Compact(ctx, []byte{spaceChanges}, before.appendKey(nil, spaceChanges), false))
}

func (r remains) worthRewriting(thorough bool) bool {
	garbage := r.size - sizeOf(r.kept) - int64(len(r.kept))*slotLen - footerLen
	return thorough && garbage > 0 || garbage > r.size/tolerated
}

// planRewrite groups neighbours whose remains fit one file. Files of which nothing remains come first, since removing one takes no room.
func (e *engine) planRewrite(before position) ([][]remains, error) {
	c, err := e.openCursor()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	var empty, groups [][]remains
	var room int64
	for _, f := range c.values.files {
		if f.slots[0].at().compare(before) >= 0 {
			break
		}
		later, _ := search(f.slots, before) // The changes of these may not be committed yet.
		r := remains{valueFile: f}
		for _, s := range f.slots[:later] {
			if c.iter.SeekGE(s.at().appendKey(nil, spaceChanges)) && c.iter.Key()[0] == spaceChanges && parsePosition(c.iter.Key()) == s.at() {
				r.kept = append(r.kept, s)
			} else if err := c.iter.Error(); err != nil {
				return nil, err
			}
		}
		r.kept = append(r.kept, f.slots[later:]...)
		switch size := sizeOf(r.kept); {
		case size == 0:
			empty = append(empty, []remains{r})
		case size <= room:
			groups[len(groups)-1], room = append(groups[len(groups)-1], r), room-size
		default:
			groups, room = append(groups, []remains{r}), e.values.fileSize-size
		}
	}
	return append(empty, groups...), nil
}

// merge puts the remains of neighbouring files in the place of the first. It removes the others
// durably and in order, because each that a crash leaves counts from its start up to the next.
func (v *values) merge(group []remains) error {
	var merged []*valueFile
	obsolete := group
	if len(group[0].kept) > 0 {
		f, err := v.copyRemains(group)
		if err != nil {
			return err
		}
		merged, obsolete = []*valueFile{f}, group[1:]
	}
	v.reshelve(func(files []*valueFile) []*valueFile {
		first := slices.Index(files, group[0].valueFile)
		return slices.Replace(files, first, first+len(group), merged...)
	})
	for _, r := range obsolete {
		if err := errors.Join(v.fs.Remove(r.path), raftlog.SyncDir(v.fs, v.dir)); err != nil {
			return err
		}
	}
	return nil
}

func (v *values) copyRemains(group []remains) (*valueFile, error) {
	w := newValueWriter(v.fs, group[0].path, Rewrites)
	for _, r := range group {
		for _, s := range r.kept {
			if w.err != nil {
				break
			}
			var value []byte
			if value, w.err = r.read(s); errors.Is(w.err, errDamaged) {
				v.damaged(w.err)
			}
			w.add(s.at(), value)
		}
	}
	return w.finish()
}

func sizeOf(slots []slot) (size int64) {
	for _, s := range slots {
		size += int64(s.Size)
	}
	return size
}
