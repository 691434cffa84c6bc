package up

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/snapshot"
)

// A start on an older copy of the directory would give out revisions that clients have already seen, for other changes, and those
// clients would miss the changes for good. Nothing that a copy holds can tell that it is one, but the file system can: it gives each
// file an inode and a time of change, which no program can choose. So the seal records those of the stamp, and in a copy the two
// no longer agree. Both are written anew at each start and stop, so that a tool that copies only what differs has to copy them.
//
// A disk or a virtual machine that is rolled back has the very same inodes. But it is booted anew, so the seal has the boot's ID too.
//
// Neither file is synced. If one is lost, the directory is taken for a copy, which costs clients only a list.
const (
	stampFile  = "store/member/STAMP"
	bootIDFile = "/proc/sys/kernel/random/boot_id"
	sealFile   = "store/member/SEAL"
)

func (d *dataDir) stampIdentity() (string, error) {
	var stat unix.Stat_t
	err := unix.Stat(d.join(stampFile), &stat)
	boot, _ := os.ReadFile(bootIDFile) // Only Linux has it.
	return fmt.Sprintln(stat.Ino, stat.Ctim.Nano()) + string(boot), err
}

// sealed reports whether the store's files are the very ones that the last run wrote.
func (d *dataDir) sealed() bool {
	identity, err := d.stampIdentity()
	recorded, readErr := os.ReadFile(d.join(sealFile))
	return errors.Join(err, readErr) == nil && identity == string(recorded)
}

func (d *dataDir) seal() error {
	if err := os.WriteFile(d.join(stampFile), fmt.Appendln(nil, time.Now().UnixNano()), 0o600); err != nil {
		return err
	}
	identity, err := d.stampIdentity()
	if err != nil {
		return err
	}
	return os.WriteFile(d.join(sealFile), []byte(identity), 0o600)
}

// leaveLostTimeline raises the revision of a store that may be an older copy. It comes before anything reads the store.
// Among several members there is no need: one that is behind gets the rest from the others.
func (p *plane) leaveLostTimeline(ctx context.Context) error {
	const empty = 1
	if revision := p.member.Header().Revision; revision > empty && len(p.members()) == 1 && !p.neverHadClients && !p.dir.sealed() {
		raised := revision + snapshot.FreshBump(revision)
		if err := p.member.RaiseRevision(ctx, raised); err != nil {
			return fmt.Errorf("raise the revision: %w", err)
		}
		p.logger.Info("the machine has rebooted, or the data directory is a copy. In case the data is older, the revision is raised, so that clients list again", "from", revision, "to", raised)
	}
	p.onTimeline.Store(true)
	if err := p.dir.seal(); err != nil { // A plane must start on a full disk too.
		p.logger.Warn("the next start will take the data directory for a copy", "error", err)
	}
	return nil
}
