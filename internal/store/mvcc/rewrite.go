package mvcc

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/keelson/keelson/internal/durable"
)

// A file is left as it is while less than one part in tolerated of it is garbage.
const tolerated = 16

// remains are what is still needed of a file.
type remains struct {
	*valueFile
	needed []bool // For each slot. A copy of the slots would take a fifth of a member's memory again.
	bytes  int64  // Of the values that are needed, and of their slots.
}

func (r remains) garbage() int64 { return r.size - r.bytes - footerLen }

// A group is neighbouring files that become one, of size bytes. Slots count, or tiny values would all end up in one file.
type group struct {
	files []remains
	size  int64
}

// rewrite gives back the space of the changes that have been erased, all of which lie before a position, and returns how much it has left.
// It writes one file at a time, so that a nearly full disk has room for that.
func (e *engine) rewrite(ctx context.Context, before position, thorough bool) (left int64, err error) {
	if err := e.flushUntil(ctx.Done()); err != nil { // Or a crash could bring back a change whose value is gone.
		return 0, cmp.Or(ctx.Err(), err)
	}
	if left, err = e.rewriteFiles(ctx, before, e.values.fileSize, thorough); errors.Is(err, ErrPostponed) {
		left, err = e.rewriteFiles(ctx, before, 0, thorough) // One file alone needs less room than a group.
	}
	if err != nil {
		return 0, err
	}
	return left, e.scheduler.compact(ctx, e.DB, []byte{spaceChanges}, before.appendKey(nil, spaceChanges))
}

// rewriteFiles starts with the groups that need the least room. Those that need none lie between the files of the others.
func (e *engine) rewriteFiles(ctx context.Context, before position, groupSize int64, thorough bool) (left int64, err error) {
	groups, err := e.groupFiles(before, groupSize)
	if err == nil {
		err = e.values.removeObsolete()
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(a.size, b.size) })
	for ; err == nil && len(groups) > 0; groups = groups[1:] {
		files := groups[0].files
		if garbage := files[0].garbage(); len(files) == 1 && (garbage == 0 || !thorough && garbage <= files[0].size/tolerated) {
			left += garbage
		} else if err = ctx.Err(); err == nil {
			err = e.values.merge(files)
		}
	}
	return left, err
}

// groupFiles joins neighbours whose remains fit in groupSize. A file of which nothing remains is a group of its own.
func (e *engine) groupFiles(before position, groupSize int64) ([]group, error) {
	c, err := e.openCursor()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	var empty, groups []group
	for _, f := range c.values.files {
		if f.slots[0].at().compare(before) >= 0 {
			break
		}
		later, _ := search(f.slots, before) // The changes of these may not be committed yet.
		r := remains{valueFile: f, needed: make([]bool, len(f.slots))}
		for i, s := range f.slots {
			if i >= later || c.iter.SeekGE(s.at().appendKey(nil, spaceChanges)) && c.iter.Key()[0] == spaceChanges && parsePosition(c.iter.Key()) == s.at() {
				r.needed[i], r.bytes = true, r.bytes+int64(s.Size)+slotLen
			} else if err := c.iter.Error(); err != nil {
				return nil, err
			}
		}
		switch size, last := r.bytes, len(groups)-1; {
		case size == 0:
			empty = append(empty, group{files: []remains{r}})
		case last >= 0 && groups[last].size+size <= groupSize:
			groups[last] = group{append(groups[last].files, r), groups[last].size + size}
		default:
			groups = append(groups, group{[]remains{r}, size})
		}
	}
	return append(empty, groups...), nil
}

// merge puts the remains of neighbouring files in the place of the first.
func (v *values) merge(parts []remains) error {
	var merged []*valueFile
	obsolete := parts
	if parts[0].bytes > 0 {
		f, err := v.copyRemains(parts)
		if err != nil {
			return err
		}
		merged, obsolete = []*valueFile{f}, parts[1:]
	}
	v.reshelve(func(files []*valueFile) []*valueFile {
		first := slices.Index(files, parts[0].valueFile)
		return slices.Replace(files, first, first+len(parts), merged...)
	})
	for _, r := range obsolete {
		v.obsolete = append(v.obsolete, r.path)
	}
	return v.removeObsolete()
}

// removeObsolete removes files durably and in order, because each that a crash leaves counts from its
// start up to the next. For the same reason nothing may be merged until it has succeeded.
func (v *values) removeObsolete() error {
	for ; len(v.obsolete) > 0; v.obsolete = v.obsolete[1:] {
		if err := v.fs.Remove(v.obsolete[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := durable.SyncDir(v.fs, v.dir); err != nil {
			return err
		}
	}
	return nil
}

func (v *values) copyRemains(parts []remains) (*valueFile, error) {
	w := newValueWriter(v.fs, parts[0].path, Rewrites)
	for _, r := range parts {
		for i, s := range r.slots {
			if w.err != nil || !r.needed[i] {
				continue
			}
			var value []byte
			if value, w.err = r.read(nil, s); errors.Is(w.err, errDamaged) {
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
