package sim

import (
	"github.com/cockroachdb/pebble/v2/vfs"
)

// pageCache is what Linux makes of a failed sync: the bytes can still be read, and later syncs
// succeed, but they reach the disk only if they are written again. Disk.mu guards it.
type pageCache struct {
	dirty []extent
	lost  map[int64]bool // By offset.
}

type extent struct{ from, to int64 }

func (c *pageCache) synced(failed bool) {
	for _, e := range c.dirty {
		for at := e.from; at < e.to && (failed || len(c.lost) > 0); at++ {
			if delete(c.lost, at); failed {
				c.lost[at] = true
			}
		}
	}
	c.dirty = nil
}

// eraseLost puts zeros where the file on a disk that has lost power never got its bytes.
func (c *pageCache) eraseLost(disk vfs.FS, path string) {
	info, err := disk.Stat(path)
	if err != nil || len(c.lost) == 0 {
		return
	}
	f, _ := disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified) // Nothing fails in memory.
	for at := range c.lost {
		if at < info.Size() {
			_, _ = f.WriteAt([]byte{0}, at)
		}
	}
	_, _ = f.Sync(), f.Close()
}

type cachedFile struct {
	vfs.File
	disk  *Disk
	cache *pageCache
}

func (d *Disk) cached(f vfs.File, path string) vfs.File {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pages[path] == nil {
		d.pages[path] = &pageCache{lost: map[int64]bool{}}
	}
	return cachedFile{f, d, d.pages[path]}
}

func (f cachedFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.cache.dirty = append(f.cache.dirty, extent{offset, offset + int64(n)})
	return n, err
}

func (f cachedFile) SyncData() error {
	err := f.File.SyncData()
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.cache.synced(err != nil)
	return err
}
