package plan

import (
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/operator/api"
)

// outdated reports whether a member's Pod or volume has to change.
func (c *cluster) outdated(m *member) bool {
	return m.Template != c.target || m.pod != nil && m.pod.Template != c.target || m.Claim && m.claim != ClaimHeld
}

// restartable reports whether a member can be stopped without losing its data or the cluster's quorum.
func (c *cluster) restartable(m *member) bool { return m.durable() && len(c.voters()) >= 3 }

// toReplace is an outdated voter that can change only by a new member taking its place.
func (c *cluster) toReplace() *member {
	return c.voters().first(func(m *member) bool { return c.outdated(m) && !c.restartable(m) })
}

// conclude ends an upgrade without waiting for the cluster to be whole, since from now on etcd lets no older member join.
func (c *cluster) conclude() *Step {
	joined := c.members.where(func(m *member) bool { return m.Role != api.Joining })
	if len(joined) == 0 {
		return nil
	}
	image := joined[0].Template.Image
	if image == c.Ledger.Image || !joined.all(func(m *member) bool { return m.Template.Image == image && m.Proven.Image == image }) {
		return nil
	}
	return c.record(func(l *api.Ledger) { l.Image, l.Upgrade = image, api.Image{} }, "Upgraded", "every member runs %s", image)
}

// roll moves one member to the target, when all the others have settled.
func (c *cluster) roll() *Step {
	// A restart is decided in one round and done in a later one, when it may no longer be wanted or safe.
	if m := c.voters().first(func(m *member) bool { return m.healthy() && m.pod.Template != m.Template }); m != nil {
		othersSettled := c.members.all(func(o *member) bool { return o == m || o.settled() })
		if c.calm() && othersSettled && c.restartable(m) && m.Template == c.target && !m.leads() {
			return say(Restart, "MemberRestarted", "restarting %s with %s", m.Name, m.Template.Image).on(m.Name)
		}
		return c.amend(m, func(s *api.Seat) { s.Template = m.pod.Template }, "", "")
	}
	if !c.calm() || len(c.members) != c.Spec.Size || !c.members.all((*member).settled) {
		return nil
	}
	m := c.leaderLast(c.members.where(c.outdated))
	if m == nil {
		return nil
	}
	if step := c.backUpFirst(); step != nil {
		return step
	}
	switch {
	case !c.restartable(m):
		return c.invite(c.target, "Replacing")
	case m.leads():
		return c.handOver(m)
	}
	return c.amend(m, func(s *api.Seat) { s.Template = c.target }, "", "")
}

func (c *cluster) backUpFirst() *Step {
	switch {
	case c.target.Image == c.Ledger.Image:
	case c.Ledger.Upgrade != c.target.Image:
		return c.record(func(l *api.Ledger) { l.Upgrade = c.target.Image; l.BackupRequest++ },
			"UpgradeStarted", "upgrading from %s to %s", c.Ledger.Image, c.target.Image)
	case c.Spec.Backups && c.LastBackup.Request < c.Ledger.BackupRequest:
		return say(Wait, "AwaitingBackup", "the upgrade waits for a backup: see the condition BackedUp")
	}
	return nil
}

// IsKeelson tells Keelson's images from etcd's, which has no supported version below 3. The CRD has the same rule.
func IsKeelson(image api.Image) bool {
	return strings.Contains(path.Base(image.Repository), "keelson") || VersionOf(image).Major() < 2
}

// VersionOf is an image's version, without any suffix. The CRD has checked its form.
func VersionOf(image api.Image) *version.Version {
	if v, err := version.ParseGeneric(image.Version); err == nil {
		return v
	}
	return version.MajorMinor(0, 0)
}

// newestEtcd is the last release whose snapshots the operator's tasks can verify. The CRD has the same rule.
var newestEtcd = version.MajorMinor(3, 7)

// refuseChange says why members cannot go from one image to another, if they cannot. A new cluster comes from no image.
func refuseChange(from, to api.Image) string {
	old, next := VersionOf(from), VersionOf(to)
	adjacent := next.Major() == old.Major() && next.Minor() <= old.Minor()+1 || next.Major() == old.Major()+1 && next.Minor() == 0
	switch running := from != (api.Image{}); {
	case running && IsKeelson(from) != IsKeelson(to):
		return "spec.repository: a cluster cannot change in place between etcd and Keelson: start a new one with spec.restore"
	case running && next.LessThan(version.MajorMinor(old.Major(), old.Minor())):
		return fmt.Sprintf("spec.version: cannot go back from %s to the earlier minor version %s", from.Version, to.Version)
	case running && !adjacent:
		return fmt.Sprintf("spec.version: going from %s to %s skips a minor version: upgrade one minor version at a time", from.Version, to.Version)
	case from != to && !IsKeelson(to) && version.MajorMinor(next.Major(), next.Minor()).GreaterThan(newestEtcd):
		return fmt.Sprintf("spec.version: this operator could not verify backups of etcd %s: it knows releases up to %s", to.Version, newestEtcd)
	}
	return ""
}
