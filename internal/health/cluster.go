package health

import (
	"fmt"
	"slices"
	"strings"
)

// distinct returns the members once each, though several endpoints may lead to one.
func (r Report) distinct() (members []Member) {
	for _, m := range r.Members {
		same := func(o Member) bool {
			return m.ID != "" && o.ID == m.ID && o.Cluster == m.Cluster && o.Instance == m.Instance
		}
		if !slices.ContainsFunc(members, same) {
			members = append(members, m)
		}
	}
	return members
}

func (r Report) clusters() (ids []string) {
	for _, m := range r.Members {
		if m.Cluster != "" && !slices.Contains(ids, m.Cluster) {
			ids = append(ids, m.Cluster)
		}
	}
	return ids
}

// split says how the members fail to be one cluster, if they do. IDs alone can't tell: they follow from names
// and addresses, and a forced cluster keeps those of the old one.
func (r Report) split() string {
	const advice = ": their data differs, so stop the clients, keep one cluster, and add the others' machines to it with empty data directories"
	var leaders, all []string
	members := r.distinct()
	for i, m := range members {
		where := strings.TrimSuffix(m.label()+" at "+m.Endpoint, " at ")
		if m.Leader {
			leaders = append(leaders, where)
		}
		if m.Cluster != "" {
			all = append(all, where+" is of "+m.Cluster)
		}
		for _, o := range members[:i] {
			if m.Error == "" && o.Error == "" && m.ID != "" && m.ID == o.ID && m.Cluster == o.Cluster {
				return fmt.Sprintf("two processes, at %s and %s, are both member %s", o.Endpoint, m.Endpoint, m.ID) + advice
			}
		}
	}
	outsider := slices.IndexFunc(members, func(m Member) bool { return m.Outsider && m.Error == "" })
	switch clusters := len(r.clusters()); {
	case clusters > 1:
		return fmt.Sprintf("the endpoints belong to %d different clusters (%s)", clusters, strings.Join(all, ", ")) + advice
	case outsider >= 0:
		return fmt.Sprintf("%s serves as member %s, which the others don't list", members[outsider].Endpoint, members[outsider].label()) + advice
	case len(leaders) > 1:
		return fmt.Sprintf("%d members each say that they lead (%s). Ask again, in case an election was under way. If it stays so", len(leaders), strings.Join(leaders, ", ")) + advice
	}
	return ""
}

// differentKeys finds two machines of a plane that a change of its keys has not both reached.
func (r Report) differentKeys() (a, b Member, differ bool) {
	for _, m := range r.Members {
		switch {
		case m.Keys == "":
		case a.Keys == "":
			a = m
		case m.Keys != a.Keys:
			return a, m, true
		}
	}
	return a, b, false
}

// Spare returns how many more voters may fail while writes go on. It is below zero if too many have, or if that can't be known.
func (r Report) Spare() int {
	voters, working := 0, 0
	for _, m := range r.distinct() {
		if m.Learner || m.Outsider {
			continue
		}
		if voters++; m.Error == "" && m.HasLeader && !m.Corrupt {
			working++
		}
	}
	if r.Unlisted != "" || r.split() != "" {
		return -1
	}
	return working - (voters/2 + 1)
}
