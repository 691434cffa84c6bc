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
func (m *Member) firstOrigin() (datadir.Origin, error) {
	if m.cfg.Founders != nil {
		founders, err := m.cfg.Founders()
		if err != nil {
			return datadir.Origin{}, err
		}
		m.cfg.InitialCluster, m.cfg.PeerURLs = founders, founders[m.cfg.Name]
	}
	o, err := foundingOrigin(m.cfg)
	switch {
	case err != nil:
		return o, err
	case m.cfg.Transport == nil && (m.cfg.Join || len(o.Members) > 1):
		return o, errors.New("a member of a larger cluster needs a transport")
	case m.cfg.Join:
		return m.joiningOrigin(o)
	}
	ctx, cancel := context.WithTimeout(m.life, m.cfg.ElectionTimeout)
	defer cancel()
	rosters, _ := m.askRosters(ctx, o) // Founders that don't answer have yet to start.
	for _, r := range rosters {
		if self, _ := r.Member(o.Member); r.ID == o.Cluster && (self.Version != 0 || slices.Contains(r.Removed, o.Member)) {
			return o, m.errAmnesia(o.Member)
		}
	}
	return o, nil
}

// errAmnesia refuses a member that has lost its data: it might vote twice, or deny what it had acknowledged.
func (m *Member) errAmnesia(id uint64) error {
	return fmt.Errorf("member %x has already been bootstrapped, but %s lacks its data: remove the member, add it again, and join with an empty data directory", id, m.cfg.Dir)
}

func (m *Member) joiningOrigin(initial datadir.Origin) (o datadir.Origin, err error) {
	ctx, cancel := context.WithTimeout(m.life, m.cfg.requestTimeout())
	defer cancel()
	for { // The peers that answer may not yet have applied this member's addition.
		round, endRound := context.WithTimeout(ctx, m.cfg.ElectionTimeout)
		rosters, failure := m.askRosters(round, initial)
		endRound()
		for _, r := range rosters {
			i := slices.IndexFunc(r.Members, func(x machine.Member) bool { return sameURLs(x.PeerURLs, m.cfg.PeerURLs) })
			if i >= 0 && r.Members[i].Version == 0 {
				return datadir.Origin{Cluster: r.ID, Member: r.Members[i].ID, How: datadir.Joined, Members: r.Members}, nil
			} else if i >= 0 {
				err = m.errAmnesia(r.Members[i].ID)
			} else {
				err = fmt.Errorf("cluster %x has no member with the peer URLs %v: add it first", r.ID, m.cfg.PeerURLs)
			}
		}
		if !sleep(ctx, m.cfg.ElectionTimeout/2) {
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
func (m *Member) askRosters(ctx context.Context, o datadir.Origin) (rosters []roster, err error) {
	var others []peer.Address
	for _, member := range o.Members {
		if member.ID != o.Member {
			others = append(others, peer.Address{URLs: member.PeerURLs})
		}
	}
	replies := callEach[roster](ctx, m, others, methodRoster, struct{}{})
	for range others {
		if r := <-replies; r.err == nil {
			rosters = append(rosters, r.answer)
		} else {
			err = r.err
		}
	}
	return rosters, err
}
