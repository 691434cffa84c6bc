package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
	"github.com/keelson/keelson/internal/wake"
)

func sameURLs(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// foundingOrigin derives what every founder derives alike from the same configuration.
func foundingOrigin(cfg Config) (datadir.Origin, error) {
	if _, listed := cfg.InitialCluster[cfg.Name]; !listed {
		return datadir.Origin{}, fmt.Errorf("the initial cluster has no member named %q: add it, or correct this member's name", cfg.Name)
	}
	o := datadir.Origin{How: datadir.Founded}
	owners := map[string]string{}
	for name, urls := range cfg.InitialCluster {
		urls = slices.Sorted(slices.Values(urls))
		for _, u := range urls {
			if other, taken := owners[u]; taken {
				return o, fmt.Errorf("the initial cluster gives %s to both %q and %q", u, other, name)
			}
			owners[u] = name
		}
		member := machine.Member{ID: datadir.HashID([]byte(strings.Join(urls, "") + cfg.ClusterToken)), Name: name, PeerURLs: urls}
		if name == cfg.Name {
			o.Member = member.ID
		}
		o.Members = append(o.Members, member)
	}
	slices.SortFunc(o.Members, func(a, b machine.Member) int { return cmp.Compare(a.ID, b.ID) })
	var ids []byte
	for _, member := range o.Members {
		ids = binary.BigEndian.AppendUint64(ids, member.ID)
	}
	o.Cluster = datadir.HashID(ids)
	if len(o.Members) == 1 { // No one has to agree, so the first start is spared an entry.
		o.Members[0].ClientURLs, o.Members[0].Version = cfg.ClientURLs, machine.Version
	}
	return o, nil
}

// firstOrigin decides who a member with an empty data directory is.
func (c *Config) firstOrigin(ctx context.Context) (datadir.Origin, error) {
	if c.Founders != nil {
		founders, err := c.Founders()
		if err != nil {
			return datadir.Origin{}, err
		}
		c.InitialCluster, c.PeerURLs = founders, founders[c.Name]
	}
	o, err := foundingOrigin(*c)
	switch {
	case err != nil:
		return o, err
	case c.Transport == nil && (c.Join || len(o.Members) > 1):
		return o, errors.New("a member of a larger cluster needs a transport")
	case c.Join:
		return c.joiningOrigin(ctx, o)
	}
	ctx, cancel := context.WithTimeout(ctx, c.ElectionTimeout)
	defer cancel()
	rosters, _ := c.askRosters(ctx, o) // Founders that don't answer have yet to start.
	for _, r := range rosters {
		if self, _ := r.Member(o.Member); r.ID == o.Cluster && (self.Version != 0 || slices.Contains(r.Removed, o.Member)) {
			return o, replica.LostDataError(o.Member, c.Dir)
		}
	}
	return o, nil
}

func (c *Config) joiningOrigin(ctx context.Context, initial datadir.Origin) (o datadir.Origin, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout())
	defer cancel()
	for { // The peers that answer may not yet have applied this member's addition.
		round, endRound := context.WithTimeout(ctx, c.ElectionTimeout)
		rosters, failure := c.askRosters(round, initial)
		endRound()
		for _, r := range rosters {
			i := slices.IndexFunc(r.Members, func(x machine.Member) bool { return sameURLs(x.PeerURLs, c.PeerURLs) })
			if i >= 0 && r.Members[i].Version == 0 {
				return datadir.Origin{Cluster: r.ID, Member: r.Members[i].ID, How: datadir.Joined, Members: r.Members}, nil
			} else if i >= 0 {
				err = replica.LostDataError(r.Members[i].ID, c.Dir)
			} else {
				err = fmt.Errorf("cluster %x has no member with the peer URLs %v: add it first", r.ID, c.PeerURLs)
			}
		}
		if !wake.Sleep(ctx, c.ElectionTimeout/2) {
			return o, cmp.Or(err, fmt.Errorf("no member of the initial cluster answered: %w", cmp.Or(failure, errors.New("it names no other"))))
		}
	}
}

// roster is a cluster as one member knows it.
type roster struct {
	ID uint64 `json:"id"`
	machine.Cluster
}

// askRosters returns what the other members of o answer, and the last failure.
func (c *Config) askRosters(ctx context.Context, o datadir.Origin) (rosters []roster, err error) {
	var others []peer.Address
	for _, member := range o.Members {
		if member.ID != o.Member {
			others = append(others, peer.Address{URLs: member.PeerURLs})
		}
	}
	replies := peer.CallEach[roster](ctx, c.Transport, others, peer.MethodRoster, struct{}{})
	for range others {
		if r := <-replies; r.Err == nil {
			rosters = append(rosters, r.Answer)
		} else {
			err = r.Err
		}
	}
	return rosters, err
}
