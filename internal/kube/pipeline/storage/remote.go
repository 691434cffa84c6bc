package storage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/trace"
)

const (
	// outagePatience is how long calls wait for a member that works. It outlasts an election or a quick restart.
	// Once an outage is older, calls fail at once, so that requests don't pile up.
	outagePatience = 7 * time.Second
	// retryPause comes after every member has been tried.
	retryPause = 25 * time.Millisecond
	// outagePause comes between the attempts of those who wait for a long outage to end.
	outagePause = 250 * time.Millisecond
	// suspicion is how long a member may be silent before the others are asked too.
	suspicion = time.Second
)

// ErrUnavailable says that no member could be reached, or that none has a leader. Nothing was written.
var ErrUnavailable = errors.New("the store is unavailable")

// RemoteConfig says how to reach a store over the network.
type RemoteConfig struct {
	// Endpoints are URLs with the scheme http, https, unix or unixs, or a bare host:port.
	Endpoints []string
	// Prefix is where the server's keys are. The store's roles may let it read nothing else.
	Prefix string
	// TLS is asked at each handshake.
	TLS func() (*tls.Config, error)
	// PreferTLS decides for an endpoint that has no scheme.
	PreferTLS bool
	// Dial, if set, makes the TCP connections.
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	Logger *slog.Logger
}

// A Remote is the backend for a cluster of Keelson or etcd members.
//   - It talks to one member at a time, so the changes come from the member that took the write and are not late.
//   - It moves on when that member is gone, has no leader, or is silent while another answers.
//   - It never sends a write again that may have arrived.
type Remote struct {
	members []*member
	// probe is a read whose only use is the revision in its answer.
	probe  *pb.RangeRequest
	logger *slog.Logger
	// life ends with Close.
	life  context.Context
	close context.CancelFunc

	// downSince is when the outage began, or nil.
	downSince atomic.Pointer[time.Time]

	mu     sync.Mutex
	tenure *tenure
	// asking says that the revision is being read. Callers who came too late for that read wait for the next.
	asking bool
	next   *revisionRead
}

// A tenure is the time during which one member is the one to talk to. Its context ends with it.
type tenure struct {
	context.Context
	end   context.CancelFunc
	index int
}

// NewRemote checks the endpoints. It connects when it is first used.
func NewRemote(cfg RemoteConfig) (*Remote, error) {
	if len(cfg.Endpoints) == 0 {
		return nil, errors.New("the store has no endpoint")
	}
	r := &Remote{probe: &pb.RangeRequest{Key: []byte(path.Join("/", cfg.Prefix, "health")), CountOnly: true}, logger: cfg.Logger}
	r.life, r.close = context.WithCancel(context.Background())
	for _, endpoint := range cfg.Endpoints {
		m, err := newMember(endpoint, cfg)
		if err != nil {
			r.Close()
			return nil, err
		}
		r.members = append(r.members, m)
	}
	r.tenure = r.newTenure(0)
	return r, nil
}

// Close fails the calls and feeds that are under way.
func (r *Remote) Close() {
	r.close()
	for _, m := range r.members {
		_ = m.conn.Close() // It fails only if it is closed already.
	}
}

// WaitReady waits for the store to come up, since a machine may start it and the API server in any order.
func (r *Remote) WaitReady(ctx context.Context) error {
	for warned := false; ; warned = true {
		_, err := r.Revision(ctx)
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if !warned {
			r.logger.Warn("waiting for the store", "error", err)
		}
		pause(ctx, outagePause)
	}
}

func (r *Remote) newTenure(index int) *tenure {
	t := &tenure{index: index % len(r.members)}
	t.Context, t.end = context.WithCancel(r.life)
	return t
}

func (r *Remote) current() *tenure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tenure
}

// move turns to another member, unless someone has done so since from began.
func (r *Remote) move(from *tenure, index int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tenure == from && index%len(r.members) != from.index {
		r.tenure = r.newTenure(index)
		from.end()
	}
}

// Range implements Backend.
func (r *Remote) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	return call[pb.RangeResponse](ctx, r, pb.KV_Range_FullMethodName, request, repeatable)
}

// Txn implements Backend.
func (r *Remote) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	return call[pb.TxnResponse](ctx, r, pb.KV_Txn_FullMethodName, request, atMostOnce)
}

// Compact implements Backend.
func (r *Remote) Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return call[pb.CompactionResponse](ctx, r, pb.KV_Compact_FullMethodName, request, repeatable)
}

// LeaseGrant implements Backend. A lease that is granted twice leaves an empty one to expire.
func (r *Remote) LeaseGrant(ctx context.Context, request *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	return call[pb.LeaseGrantResponse](ctx, r, pb.Lease_LeaseGrant_FullMethodName, request, repeatable)
}

// Usage implements Backend. etcd tells its quota from release 3.6 on.
func (r *Remote) Usage(ctx context.Context) (Usage, error) {
	answer, err := call[pb.StatusResponse](ctx, r, pb.Maintenance_Status_FullMethodName, &pb.StatusRequest{}, repeatable)
	// A status gives its alarms only as text.
	alarmed := slices.ContainsFunc(answer.Errors, func(text string) bool { return strings.Contains(text, pb.AlarmType_NOSPACE.String()) })
	return Usage{Size: answer.DbSizeInUse, Quota: max(answer.DbSizeQuota, 0), Refusing: alarmed}, err
}

type repetition bool

const (
	repeatable repetition = true
	atMostOnce repetition = false
)

// call sends a request to the current member, and to the next ones for as long as that is safe.
func call[Response any](ctx context.Context, r *Remote, method string, request any, repeat repetition) (*Response, error) {
	if len(r.members) > 1 {
		// Reading the revision moves away from a silent member, so that later calls don't hang too.
		defer time.AfterFunc(suspicion, func() { r.joinRead() }).Stop()
	}
	if parent := trace.Parent(ctx); parent != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, trace.ParentKey, parent)
	}
	response := new(Response)
	return response, r.tryMembers(ctx, func(t *tenure) (again bool, err error) {
		attempt := ctx
		if repeat && len(r.members) > 1 {
			var cancel context.CancelFunc
			attempt, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(t, cancel)()
		}
		var reached peer.Peer
		var trailer metadata.MD
		err = r.members[t.index].conn.Invoke(needingLeader(attempt), method, request, response, grpc.Peer(&reached), grpc.Trailer(&trailer))
		trace.EndStep(ctx, trace.Store, trace.Decode(trailer.Get(trace.Trailer))...)
		if repeat {
			return isOutage(err) || attempt.Err() != nil, err
		}
		return isOutage(err) && (reached.Addr == nil || isTurnedAway(err)), err
	})
}

// tryMembers goes round the members until try succeeds or may not be repeated.
func (r *Remote) tryMembers(ctx context.Context, try func(*tenure) (again bool, err error)) error {
	for tries := 1; ; tries++ {
		t := r.current()
		again, err := try(t)
		if err == nil {
			r.noteAnswer()
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if isOutage(err) {
			r.move(t, t.index+1)
		}
		if !again || r.life.Err() != nil {
			return rpctypes.Error(err)
		}
		if tries%len(r.members) != 0 {
			continue
		}
		if r.noteOutage() > outagePatience {
			return fmt.Errorf("%w: %s: %s", ErrUnavailable, r.members[t.index].endpoint, status.Convert(err).Message())
		}
		pause(ctx, retryPause)
	}
}

// noteOutage returns for how long no member has worked.
func (r *Remote) noteOutage() time.Duration {
	now := time.Now()
	if since := r.downSince.Load(); since != nil {
		return now.Sub(*since)
	}
	r.downSince.CompareAndSwap(nil, &now)
	return 0
}

func (r *Remote) noteAnswer() {
	if r.downSince.Load() == nil {
		return
	}
	if since := r.downSince.Swap(nil); since != nil && time.Since(*since) > suspicion {
		r.logger.Info("the store answers again", "after", time.Since(*since).Round(time.Millisecond).String())
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// isOutage reports whether another member, or the same one later, might do better.
func isOutage(err error) bool {
	return status.Code(err) == codes.Unavailable || isTurnedAway(err)
}

// isTurnedAway reports whether a member refused a call without acting on it.
func isTurnedAway(err error) bool {
	return errors.Is(err, rpctypes.ErrGRPCNoLeader) || errors.Is(err, rpctypes.ErrGRPCNotSupportedForLearner)
}
