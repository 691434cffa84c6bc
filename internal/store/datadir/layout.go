package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/durable"
)

// Format is the version of the layout. Format 1 had the files of member/ in the data directory itself.
const Format = 2

const (
	memberName  = "member"
	lockName    = "LOCK"
	ballastName = "ballast"
	logPrefix   = "raft-"
	statePrefix = "state-"

	// The format file has the name of the folder in which etcd keeps its database. Making sure of that folder is the first
	// thing that etcd does in member/, wherever its log is, so it stops there instead of founding an empty cluster.
	formatName = "snap"
	formatLine = "keelson-store %d\n"
	formatNote = "This folder holds the data of a Keelson store. This file keeps etcd from starting on it: don't remove it.\n"

	etcdLogName = "wal"
)

// ErrEtcdData is why a directory that holds only etcd's data is refused.
var ErrEtcdData = errors.New("it is a data directory of etcd, and was left as it is; move its data over with a snapshot")

// contents is what a data directory holds.
type contents struct {
	format1   []string // The names of Keelson's data in the directory itself.
	format2   []string // And of that in member/.
	hasFormat bool     // member/ has the format file.
	migrating bool
	etcd      bool
}

func (c contents) needsMigration() bool { return len(c.format1) > 0 || c.migrating }

// Check fails as Open would on a directory that isn't this release's to use. It changes nothing.
func Check(disk vfs.FS, path string) error {
	_, err := inspect(disk, path)
	return err
}

func inspect(disk vfs.FS, path string) (contents, error) {
	member := disk.PathJoin(path, memberName)
	c, err := list(disk, path)
	switch {
	case err != nil:
		return c, fmt.Errorf("can't read the data directory: %w", err)
	case c.etcd && len(c.format1)+len(c.format2) > 0:
		return c, errBothPrograms(path, member, c)
	case c.etcd:
		return c, fmt.Errorf("can't use %s: %w", path, ErrEtcdData)
	case len(c.format1) > 0 && len(c.format2) > 0 && !c.migrating:
		return c, fmt.Errorf("can't use %s: it holds the data of two Keelson members, and both were left as they are. "+
			"One is the folder %s. The other is in the directory itself, as an earlier release kept it: %s. "+
			"Move the one that you don't want to serve to another place, and start again", path, member, strings.Join(c.format1, ", "))
	case len(c.format2) > 0 && !c.hasFormat && !c.migrating:
		return c, fmt.Errorf("can't use %s: it holds a member's data, but the file %s is gone. "+
			"To keep the data, create an empty file of that name. To reset the member, move all of %s away", path, disk.PathJoin(member, formatName), member)
	case c.hasFormat:
		return c, checkFormatFile(disk, path)
	}
	return c, nil
}

// errBothPrograms advises nothing that discards data, since only a person can tell which of the two matters.
func errBothPrograms(path, member string, c contents) error {
	ours := slices.Clone(c.format1)
	for _, name := range c.format2 {
		ours = append(ours, memberName+"/"+name)
	}
	theirs := "the folder " + member
	if len(c.format2) > 0 {
		theirs = "the folders snap and wal in " + member
	}
	return fmt.Errorf("can't use %s: it holds the data of both Keelson and etcd, and both were left as they are. Keelson's is %s. etcd's is %s. "+
		"If etcd was started here after Keelson, it began empty and has only what was written since. "+
		"Copy the whole directory to a safe place. Then move one program's data to another place, and start again",
		path, strings.Join(ours, ", "), theirs)
}

func list(disk vfs.FS, path string) (c contents, err error) {
	member := disk.PathJoin(path, memberName)
	outer, err := listIfThere(disk, path)
	if err != nil {
		return c, err
	}
	inner, err := listIfThere(disk, member)
	if err != nil {
		return c, err
	}
	c.etcd, c.migrating = slices.Contains(inner, etcdLogName), slices.Contains(inner, migratingName)
	if slices.Contains(inner, formatName) {
		info, err := disk.Stat(disk.PathJoin(member, formatName))
		if err != nil {
			return c, err
		}
		c.hasFormat, c.etcd = !info.IsDir(), c.etcd || info.IsDir()
	}
	other := func(name string) bool { return !isData(name) }
	c.format1, c.format2 = slices.DeleteFunc(outer, other), slices.DeleteFunc(inner, other)
	return c, nil
}

func listIfThere(disk vfs.FS, folder string) ([]string, error) {
	names, err := disk.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

func isData(name string) bool { return isLog(name) || isState(name) || name == progressName }

func isLog(name string) bool {
	return strings.HasPrefix(name, logPrefix) && (strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".tmp"))
}

func isState(name string) bool {
	generation, ok := strings.CutPrefix(name, statePrefix)
	return name == restoringState || ok && generation != "" && strings.Trim(generation, "0123456789") == ""
}

// writeFormatFile syncs the file's name and not its text: a file that says nothing means format 2.
func writeFormatFile(disk vfs.FS, member string) error {
	if err := writeUnsynced(disk, disk.PathJoin(member, formatName), fmt.Sprintf(formatLine, Format)+formatNote); err != nil {
		return err
	}
	return durable.SyncDir(disk, member)
}

func writeUnsynced(disk vfs.FS, path, text string) error {
	f, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write([]byte(text))
	return errors.Join(err, f.Close())
}

func checkFormatFile(disk vfs.FS, path string) error {
	f, err := disk.Open(disk.PathJoin(path, memberName, formatName))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(f, 64))
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	var found int
	if _, err := fmt.Sscanf(string(text), formatLine, &found); err == nil && found > Format {
		return fmt.Errorf("%s was written by a later Keelson: its format is version %d, and this release reads up to %d; run that release", path, found, Format)
	}
	return nil
}
