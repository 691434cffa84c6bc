package machine

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// RaisedAlarm is an alarm in force.
type RaisedAlarm struct {
	Member uint64       `json:"member"`
	Type   pb.AlarmType `json:"type"`
	// Quota marks one that the store raised at its quota. One raised by hand is cleared only by hand.
	Quota bool `json:"quota,omitempty"`
}

// Proto returns the alarm as etcd's message.
func (a RaisedAlarm) Proto() *pb.AlarmMember {
	return &pb.AlarmMember{MemberID: a.Member, Alarm: a.Type}
}

// Alarmed reports whether any member has an alarm of type t.
func (c *Cluster) Alarmed(t pb.AlarmType) bool {
	return slices.ContainsFunc(c.Alarms, func(a RaisedAlarm) bool { return a.Type == t })
}

// Suspects reports whether a CORRUPT alarm names a member, or the cluster as a whole.
func (c *Cluster) Suspects(id uint64) bool { return c.Blames(id) || c.Blames(0) }

// Blames reports whether a CORRUPT alarm names a member.
func (c *Cluster) Blames(id uint64) bool {
	return slices.ContainsFunc(c.Alarms, func(a RaisedAlarm) bool { return a.Type == pb.AlarmType_CORRUPT && a.Member == id })
}

func (b *Batch) quotaReached(r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	return b.setAlarm(RaisedAlarm{r.MemberID, pb.AlarmType_NOSPACE, true}, true)
}

func (b *Batch) alarm(r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	return b.setAlarm(RaisedAlarm{Member: r.MemberID, Type: r.Alarm}, r.Action == pb.AlarmRequest_ACTIVATE)
}

func (b *Batch) setAlarm(alarm RaisedAlarm, on bool) (*pb.AlarmResponse, error) {
	resp := &pb.AlarmResponse{Header: b.header()}
	i := slices.IndexFunc(b.Cluster().Alarms, func(a RaisedAlarm) bool { return a.Member == alarm.Member && a.Type == alarm.Type })
	if alarm.Type == pb.AlarmType_NONE || !on && i < 0 {
		return resp, nil
	}
	resp.Alarms = []*pb.AlarmMember{alarm.Proto()}
	_, err := b.edit(func(c *Cluster) error {
		if !on {
			c.Alarms = slices.Delete(c.Alarms, i, i+1)
		} else if i < 0 {
			c.Alarms = append(c.Alarms, alarm)
		}
		return nil
	})
	return resp, err
}
