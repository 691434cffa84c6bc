package up

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/health"
)

// catchUpTime is how long a member may take to have every acknowledged write before it counts as behind.
const catchUpTime = 2 * time.Second

// report describes the plane's store, with the members on its other machines.
func (p *plane) report() health.Report {
	report := p.member.Report()
	if p.peers == nil {
		report.Members[0].AutoCompacts = true // The API server does it.
		return report
	}
	ctx, client, members := context.Background(), newPeerClient(p.keys.Get().Keys), p.members()
	report.Members = make([]health.Member, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			address, id := addressOf(member), strconv.FormatUint(member.ID, 16)
			found, err := client.describe(ctx, address) // This machine too, since the others have to reach it there.
			switch {
			case err != nil:
				found = health.Member{Error: err.Error()}
			case found.ID != id:
				found = health.Member{Error: "its address leads to member " + found.ID + " of cluster " + found.Cluster}
			}
			found.Name, found.ID, found.Learner = address, id, member.IsLearner
			report.Members[i] = found
		})
	}
	asking.Wait()
	slices.SortFunc(report.Members, func(a, b health.Member) int { return cmp.Compare(a.Name, b.Name) })
	return report
}

// describe tells another machine of this one's member.
func (p *plane) describe(ctx context.Context) health.Member {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	behind := p.member.Linearize(ctx) != nil
	self := p.member.Report().Members[0]
	self.AutoCompacts, self.Starting, self.Keys = true, behind, p.keys.Get().Digest()
	return self
}
