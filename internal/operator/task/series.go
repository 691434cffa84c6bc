package task

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/keelson/keelson/internal/blob"
)

// A Series is the periodic backups named <Prefix>_v<revision>_<time>, and then _<Owner> if there is one.
// The owner keeps a cluster from pruning, or recovering from, the backups of an earlier one of its name.
type Series struct {
	Prefix string `json:"prefix"`
	Owner  string `json:"owner,omitempty"`
	// AnyOwner is for reading only.
	AnyOwner bool `json:"anyOwner,omitempty"`
}

const stampLayout = "2006-01-02-15:04:05"

func (s Series) path(revision int64, at time.Time) string {
	path := fmt.Sprintf("%s_v%d_%s", s.Prefix, revision, at.UTC().Format(stampLayout))
	if s.Owner != "" {
		path += "_" + s.Owner
	}
	return path
}

// newestFirst lists the series. Files with other names are not the operator's, and are ignored.
func (s Series) newestFirst(ctx context.Context, from blob.Store) ([]string, error) {
	files, err := from.List(ctx, s.Prefix+"_v")
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", s.Prefix, err)
	}
	type entry struct {
		path, stamp string
		revision    int64
	}
	var entries []entry
	suffix := regexp.MustCompile(`^_v(\d{1,18})_(\d{4}-\d\d-\d\d-\d\d:\d\d:\d\d)(?:_([0-9a-f]+))?$`)
	for _, file := range files {
		path := file.Path
		if parts := suffix.FindStringSubmatch(path[len(s.Prefix):]); parts != nil && (s.AnyOwner || parts[3] == s.Owner) {
			revision, _ := strconv.ParseInt(parts[1], 10, 64) // 18 digits fit.
			entries = append(entries, entry{path, parts[2], revision})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		byTime, byRevision := cmp.Compare(b.stamp, a.stamp), cmp.Compare(b.revision, a.revision)
		if s.Owner != "" { // One owner's revisions only rise, whatever its nodes' clocks say.
			return cmp.Or(byRevision, byTime)
		}
		return cmp.Or(byTime, byRevision)
	})
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	return paths, nil
}
