package store

import (
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The append loop stands still while it installs a snapshot, and waits for the apply loop to adopt it.
func TestSyncOfCommitIndexYieldsToSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, ended := newMember(Config{FS: vfs.NewMem()}), make(chan error, 1)
		defer m.stop(errClosed)
		go func() { ended <- m.syncCommit(7) }()
		m.recorded.raise(6)
		if synctest.Wait(); len(ended) > 0 {
			t.Fatal("a snapshot from before the entry ended the wait")
		}
		m.recorded.raise(7)
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	})
}
