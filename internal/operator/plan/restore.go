package plan

import "github.com/keelson/keelson/internal/operator/api"

// restore moves an EtcdRestore on. One that has to wait doesn't keep a cluster with quorum from healing: explain reports it.
func (c *cluster) restore() *Step {
	if step := c.nextForRestore(); step != nil && (step.Acts() || !c.hasQuorum()) {
		return step
	}
	return nil
}

// nextForRestore begins an EtcdRestore whose backup is good, and ends one whose backup is absent or damaged.
func (c *cluster) nextForRestore() *Step {
	if c.Restore == "" {
		return nil
	}
	found, step := c.examine(c.Restore)
	switch {
	case step != nil:
		return step
	case found.Ruined:
		return c.record(func(l *api.Ledger) { l.LastRestore = &api.RestoreOutcome{Subject: c.Restore, Failure: found.Problem} },
			"RestoreFailed", "the cluster is untouched: %s", found.Problem)
	case found.Problem != "":
		return say(Blocked, "BackupUnreadable", "the restore waits until its backup can be read: %s. To give it up, delete the EtcdRestore", found.Problem)
	}
	if step := c.backUpBeforeRestore(); step != nil {
		return step
	}
	return c.begin(api.Restore, api.Source{Subject: c.Restore, Path: found.Path, Revision: found.Revision})
}

// backUpBeforeRestore saves the data that a restore would replace, unless that data can never be served again.
func (c *cluster) backUpBeforeRestore() *Step {
	switch {
	case !c.Spec.Backups || c.Ledger.ClusterID == "" || !c.hasQuorum() && !c.canComeBack():
	case c.Ledger.BackupBefore != c.Restore:
		return c.record(func(l *api.Ledger) { l.BackupBefore, l.ReplacedBackup = c.Restore, ""; l.BackupRequest++ }, "", "")
	case !c.backedUpForRestore():
		return say(Wait, "AwaitingBackup", "the restore waits for a backup of the data that it replaces, which needs quorum: "+
			"see the conditions Available and BackedUp. To restore without one, remove spec.backup")
	}
	return nil
}

func (c *cluster) backedUpForRestore() bool {
	return c.Ledger.BackupBefore == c.Restore && c.LastBackup.Request >= c.Ledger.BackupRequest
}
