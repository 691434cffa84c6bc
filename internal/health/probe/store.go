package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/trace"
)

// Members are asked at slightly different times, so one lags only if it stays behind for catchUpTime.
const (
	catchUpTime  = 2 * time.Second
	catchUpPause = 50 * time.Millisecond
)

const shownRequests = 10

// Store asks every member of the Keelson or etcd cluster that the endpoints belong to.
func Store(ctx context.Context, config clientv3.Config) (health.Report, error) {
	config.DialTimeout = 0 // Or the client would wait for a member, and none that answers is a finding.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	config.Context = limited
	giveUp := time.AfterFunc(patience, cancel) // A password is checked here.
	client, err := clientv3.New(config)
	if giveUp.Stop(); err != nil {
		return health.Report{}, fmt.Errorf("connect to %s: %w", strings.Join(config.Endpoints, ","), err)
	}
	defer func() { _ = client.Close() }()
	p := &prober{client: client, web: &http.Transport{TLSClientConfig: config.TLS.Clone(), DisableKeepAlives: true}}

	// The endpoints come first, since what a member advertises may be out of our reach.
	findings := each(config.Endpoints, func(endpoint string) finding { return p.ask(ctx, endpoint) })
	findings, err = p.complete(ctx, findings)
	p.measureLag(ctx, findings)
	report := merge(findings, ownCertificate(config.TLS))
	if err != nil {
		report.Unlisted = err.Error()
	}
	return report, nil
}

func each[T any](items []T, ask func(T) finding) []finding {
	findings := make([]finding, len(items))
	var asking sync.WaitGroup
	for i, item := range items {
		asking.Go(func() { findings[i] = ask(item) })
	}
	asking.Wait()
	return findings
}

type prober struct {
	client *clientv3.Client
	web    *http.Transport
}

// A finding is what one member told. The report's own members are left unread.
type finding struct {
	health.Member
	report health.Report
}

// complete names the members that were found, and adds the rest of their cluster. Every endpoint keeps its finding.
func (p *prober) complete(ctx context.Context, found []finding) ([]finding, error) {
	asked := slices.IndexFunc(found, func(f finding) bool { return f.Error == "" && !f.Learner && !f.Starting })
	if asked < 0 {
		if slices.ContainsFunc(found, func(f finding) bool { return f.Error == "" && f.Learner }) {
			return found, errors.New("only a learner answers, so name a voter with --endpoints")
		}
		return found, nil
	}
	members, err := p.list(ctx, found[asked].Endpoint)
	if err != nil {
		return found, err
	}
	cluster := found[asked].Cluster
	for i := range found {
		f := &found[i]
		at := slices.IndexFunc(members, func(member *pb.Member) bool {
			return f.ID == hex(member.ID) || f.ID == "" && p.isAt(member, f.Endpoint)
		})
		if f.Outsider = at < 0 || f.Cluster != "" && f.Cluster != cluster; !f.Outsider {
			f.Name, f.ID, f.Learner = members[at].Name, hex(members[at].ID), members[at].IsLearner
		}
	}
	members = slices.DeleteFunc(members, func(member *pb.Member) bool {
		return slices.ContainsFunc(found, func(f finding) bool { return !f.Outsider && f.ID == hex(member.ID) })
	})
	return append(found, each(members, func(member *pb.Member) finding {
		f := finding{Member: health.Member{Error: "it was added, and has not started"}}
		if len(member.ClientURLs) > 0 {
			f = p.ask(ctx, member.ClientURLs[0])
		}
		if f.Error == "" && f.ID != hex(member.ID) { // Such as when every member advertises localhost.
			f = finding{Member: health.Member{Endpoint: f.Endpoint, Error: "its address leads to member " + f.ID + ", so name its own with --endpoints"}}
		}
		f.Name, f.ID, f.Learner = member.Name, hex(member.ID), member.IsLearner
		return f
	})...), nil
}

// list asks one member, since the endpoints may be of several clusters. It needs no quorum, whose loss is when it is needed most.
func (p *prober) list(ctx context.Context, endpoint string) ([]*pb.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := p.client.Dial(endpoint)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	list, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{})
	return list.GetMembers(), err
}

func hex(id uint64) string { return strconv.FormatUint(id, 16) }

func (p *prober) isAt(member *pb.Member, endpoint string) bool {
	return slices.Contains(member.ClientURLs, p.webURL(endpoint))
}

// ask uses etcd's API and, side by side, Keelson's own report. That tells more, even before the member
// has found a quorum. From etcd it brings only the certificates, and the reason why there is no connection.
func (p *prober) ask(ctx context.Context, endpoint string) finding {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	f := finding{Member: health.Member{Endpoint: endpoint}}
	var webErr error
	var fetching sync.WaitGroup
	fetching.Go(func() {
		if f.report, webErr = fetch(ctx, &http.Client{Transport: p.web}, p.webURL(endpoint)); isHopeless(webErr) {
			cancel() // gRPC would try again until the deadline.
		}
	})
	status, err := p.client.Status(ctx, endpoint)
	fetching.Wait()
	if len(f.report.Members) == 1 {
		f.Member = f.report.Members[0]
		f.Endpoint = endpoint
	}
	switch {
	case err == nil:
		f.ID, f.Cluster, f.Learner = hex(status.Header.MemberId), hex(status.Header.ClusterId), status.IsLearner
		if len(f.report.Members) == 0 {
			f.Version = "etcd " + status.Version
		} else if f.Live+f.History > 0 { // The two answers are a moment apart.
			f.Live = min(f.Live, status.DbSize)
			f.History = status.DbSize - f.Live
		}
		f.Leader, f.HasLeader = status.Leader == status.Header.MemberId, status.Leader != 0
		f.Revision, f.Applied, f.Size, f.Quota = status.Header.Revision, status.RaftAppliedIndex, status.DbSize, status.DbSizeQuota
		f.report.Alarms = alarmsIn(status.Errors)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		f.Error, f.Refused = "it has authentication on: give --user, or a client certificate", true
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		f.Error, f.Refused = err.Error(), true
	case isAboutCertificates(webErr):
		f.Error, f.Refused = errors.Unwrap(webErr).Error(), true
	case ctx.Err() == nil:
		f.Error = err.Error()
	case f.ID != "":
		f.Starting = true
	case errors.Unwrap(webErr) != nil && !errors.Is(webErr, context.DeadlineExceeded):
		f.Error = errors.Unwrap(webErr).Error()
	default:
		f.Error = "it was silent for " + patience.String()
	}
	return f
}

func isHopeless(err error) bool {
	return isAboutCertificates(err) || errors.Is(err, syscall.ECONNREFUSED)
}

// isAboutCertificates reports whether one side refused the other's. Go has no type for an alert that the other side sent.
func isAboutCertificates(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Unwrap(err) != nil && strings.Contains(err.Error(), "remote error: tls:")
}

// measureLag gives the members that are behind some time to reach the furthest.
func (p *prober) measureLag(ctx context.Context, findings []finding) {
	var furthest uint64
	for _, f := range findings {
		if !f.Outsider {
			furthest = max(furthest, f.Applied)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	copy(findings, each(findings, func(f finding) finding {
		if f.Error != "" || f.Outsider {
			return f
		}
		for f.Applied < furthest && ctx.Err() == nil {
			time.Sleep(catchUpPause)
			if status, err := p.client.Status(ctx, f.Endpoint); err == nil {
				f.Applied, f.Revision = status.RaftAppliedIndex, status.Header.Revision
			}
		}
		f.Lag = furthest - min(furthest, f.Applied)
		return f
	}))
}

func (p *prober) webURL(endpoint string) string {
	switch {
	case strings.Contains(endpoint, "://"):
		return endpoint
	case p.web.TLSClientConfig != nil:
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

func merge(findings []finding, own []health.Certificate) health.Report {
	all := health.Report{Certificates: own}
	for _, f := range findings {
		part := f.report
		all.Members, all.Slowest = append(all.Members, f.Member), append(all.Slowest, part.Slowest...)
		all.Alarms, all.Certificates = append(all.Alarms, part.Alarms...), append(all.Certificates, part.Certificates...)
	}
	slices.Sort(all.Alarms)
	slices.SortStableFunc(all.Members, func(a, b health.Member) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Certificates, func(a, b health.Certificate) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Slowest, func(a, b trace.Request) int { return cmp.Compare(b.Took, a.Took) })
	all.Slowest = all.Slowest[:min(len(all.Slowest), shownRequests)]
	all.Alarms, all.Certificates = slices.Compact(all.Alarms), slices.Compact(all.Certificates)
	return all
}
