package datadir

import (
	"github.com/keelson/keelson/internal/durable"
)

// forcedName is in member/ while the last start was told to force a new cluster.
const forcedName = "FORCED"

// ForcedPath names the file that Forced looks for.
func (d *Dir) ForcedPath() string { return d.path(forcedName) }

// Forced reports whether the last start was told to force a new cluster.
func (d *Dir) Forced() bool { return exists(d.opts, d.ForcedPath()) }

// SetForced changes what Forced says.
func (d *Dir) SetForced(forced bool) (err error) {
	if forced {
		err = writeUnsynced(d.disk, d.ForcedPath(), "")
	} else {
		err = d.disk.Remove(d.ForcedPath())
	}
	if err != nil {
		return err
	}
	return durable.SyncDir(d.disk, d.member)
}
