package probe

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/trace"
)

// Store asks every member of the Keelson or etcd cluster that the endpoints belong to.
func Store(ctx context.Context, config clientv3.Config) (report health.Report, err error) {
	client, err := clientv3.New(config)
	if err != nil {
		return report, fmt.Errorf("no member answers at %v: %w", config.Endpoints, err)
	}
	defer func() { _ = client.Close() }()
	listing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Serializable, since a cluster without quorum is when this is needed most.
	list, err := client.MemberList(listing, clientv3.WithSerializable())
	if err != nil {
		return report, fmt.Errorf("no member answers at %v: %w", config.Endpoints, err)
	}
	s := &survey{client: client, web: &http.Client{Transport: &http.Transport{TLSClientConfig: config.TLS}}}
	parts := make([]health.Report, len(list.Members))
	var asking sync.WaitGroup
	for i, member := range list.Members {
		urls := member.ClientURLs
		if member.ID == list.Header.MemberId && len(config.Endpoints) == 1 {
			urls = append(slices.Clone(config.Endpoints), urls...) // What it advertises may be out of our reach.
		}
		asking.Go(func() { parts[i] = s.ask(ctx, member, urls) })
	}
	asking.Wait()
	return merge(append(parts, health.Report{Certificates: ownCertificate(config.TLS)})), nil
}

type survey struct {
	client *clientv3.Client
	web    *http.Client
}

func (s *survey) ask(ctx context.Context, member *pb.Member, urls []string) health.Report {
	m := health.Member{Name: member.Name, ID: strconv.FormatUint(member.ID, 16), Learner: member.IsLearner}
	if len(urls) == 0 {
		m.Error = "it was added, and has not started"
		return health.Report{Members: []health.Member{m}}
	}
	m.Endpoint = urls[0]
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := s.client.Status(limited, m.Endpoint)
	if err != nil {
		m.Error = err.Error()
		return health.Report{Members: []health.Member{m}}
	}
	m.Leader, m.HasLeader = status.Leader == member.ID, status.Leader != 0
	m.Revision, m.Applied, m.Size, m.Quota = status.Header.Revision, status.RaftAppliedIndex, status.DbSize, status.DbSizeQuota

	// Keelson tells more than etcd's API can. From etcd this brings only the certificates.
	own, _ := fetch(ctx, s.web, s.webURL(m.Endpoint))
	if len(own.Members) == 1 {
		m.LastSync, m.PendingSync = own.Members[0].LastSync, own.Members[0].PendingSync
	}
	own.Members, own.Alarms = []health.Member{m}, alarmsIn(status.Errors)
	return own
}

func (s *survey) webURL(endpoint string) string {
	switch {
	case strings.Contains(endpoint, "://"):
		return endpoint
	case s.web.Transport.(*http.Transport).TLSClientConfig != nil:
		return "https://" + endpoint
	}
	return "http://" + endpoint
}

// alarmsIn reads a Status's errors, which unlike the list of alarms need no quorum.
func alarmsIn(errors []string) (alarms []string) {
	for _, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		if slices.ContainsFunc(errors, func(text string) bool { return strings.Contains(text, alarm.String()) }) {
			alarms = append(alarms, alarm.String())
		}
	}
	return alarms
}

func merge(parts []health.Report) (all health.Report) {
	for _, part := range parts {
		all.Members, all.Slowest = append(all.Members, part.Members...), append(all.Slowest, part.Slowest...)
		all.Alarms, all.Certificates = append(all.Alarms, part.Alarms...), append(all.Certificates, part.Certificates...)
	}
	slices.Sort(all.Alarms)
	slices.SortFunc(all.Members, func(a, b health.Member) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Certificates, func(a, b health.Certificate) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Slowest, func(a, b trace.Request) int { return cmp.Compare(b.Took, a.Took) })
	all.Alarms, all.Certificates = slices.Compact(all.Alarms), slices.Compact(all.Certificates)
	return all
}
