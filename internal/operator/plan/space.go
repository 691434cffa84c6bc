package plan

import "slices"

// Defragmenting stalls a member, so it has to win at least this much, unless writes are already refused.
const (
	worthwhileBytes = 32 << 20
	// slackBytes is more than a database has free just after it was defragmented.
	slackBytes = 128 << 10
)

func (c *cluster) alarms(corrupt bool) []Alarm {
	return slices.DeleteFunc(slices.Clone(c.spokesman.answer.Alarms), func(a Alarm) bool { return a.Corrupt != corrupt })
}

// maintain does etcd's chores. Keelson has none.
func (c *cluster) maintain() *Step {
	for _, alarm := range c.alarms(true) {
		if alarm.Member != 0 && !slices.ContainsFunc(c.peers(), func(p Peer) bool { return p.ID == alarm.Member }) {
			return c.disarm(alarm, "clearing the CORRUPT alarm of a member that was removed")
		}
	}
	if IsKeelson(c.Ledger.Image) || !c.calm() {
		return nil
	}
	full := c.alarms(false)
	if m := c.leaderLast(c.members.where(func(m *member) bool { return fragmented(m.answer, len(full) > 0) })); m != nil {
		if m.leads() && len(c.members) > 1 {
			return c.handOver(m)
		}
		step := say(Defragment, "Defragmented", "defragmenting %s, which uses %d of its %d bytes", m.Name, m.answer.InUse, m.answer.Size)
		step.Via = m.Name
		return step.on(m.Name)
	}
	if len(full) > 0 && c.members.all(func(m *member) bool { return m.answer.Size < m.answer.Quota/10*9 }) {
		return c.disarm(full[0], "clearing NOSPACE, as every member is below its quota")
	}
	return nil
}

func fragmented(a *Answer, full bool) bool {
	free := a.Size - a.InUse
	if full {
		return free > max(slackBytes, a.Size/20)
	}
	return free > max(slackBytes, a.Size/2, min(worthwhileBytes, a.Quota/4))
}

func (c *cluster) disarm(alarm Alarm, why string) *Step {
	step := c.ask(say(Disarm, "AlarmCleared", "%s", why), Peer{})
	step.Alarm = alarm
	return step
}
