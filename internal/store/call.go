package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/store/peer"
)

// The calls that members make to each other. The names are part of the peer protocol.
const (
	methodRoster       = "roster"
	methodSnapshot     = "snapshot"
	methodHash         = "hash"
	methodReconfigure  = "reconfigure"
	methodRenew        = "renew"
	methodTimeToLive   = "time-to-live"
	methodRenewed      = "renewed"
	methodKnownLeases  = "known-leases"
	methodLeaderLeases = "leader-leases"
)

// maxCallBytes bounds the request of any call but a snapshot.
const maxCallBytes = 1 << 20

// envelope is a call's answer, or its refusal.
type envelope[A any] struct {
	Answer  A          `json:"answer"`
	Code    codes.Code `json:"code,omitempty"`
	Message string     `json:"message,omitempty"`
}

// serve answers a call with handle.
func serve[Q, A any](ctx context.Context, body io.Reader, handle func(context.Context, Q) (A, error)) ([]byte, error) {
	var request Q
	if err := json.NewDecoder(io.LimitReader(body, maxCallBytes)).Decode(&request); err != nil {
		return nil, fmt.Errorf("malformed call: %w", err)
	}
	answer, err := handle(ctx, request)
	refusal, ok := status.FromError(err)
	if !ok {
		return nil, err
	}
	return json.Marshal(envelope[A]{answer, refusal.Code(), refusal.Message()})
}

func call[A, Q any](ctx context.Context, m *Member, to peer.Address, method string, request Q) (A, error) {
	var e envelope[A]
	data, err := json.Marshal(request)
	if err == nil {
		data, err = m.cfg.Transport.Call(ctx, to, method, bytes.NewReader(data))
	}
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err == nil {
		err = status.Error(e.Code, e.Message)
	}
	return e.Answer, err
}

type reply[A any] struct {
	from   uint64
	answer A
	err    error
}

// callEach calls all at once. The channel gets one reply for each, and need not be drained.
func callEach[A, Q any](ctx context.Context, m *Member, all []peer.Address, method string, request Q) <-chan reply[A] {
	replies := make(chan reply[A], len(all))
	for _, to := range all {
		go func() {
			answer, err := call[A](ctx, m, to, method, request)
			replies <- reply[A]{to.ID, answer, err}
		}()
	}
	return replies
}

// callQuorum calls all other members, and returns the answers of enough voters
// to make a quorum with this member, which leads in s. Until they satisfy, it waits a little for more.
func callQuorum[A, Q any](ctx context.Context, m *Member, s *standing, method string, request Q, satisfy func([]A) bool) (answers []A, err error) {
	cluster, others := m.machine.Cluster(), m.others()
	if len(others) == 0 {
		return nil, nil
	}
	// The calls outlive the quorum, so that the slower members hear too.
	lasting, cancel := m.bounded(m.life)
	context.AfterFunc(lasting, cancel)
	replies := callEach[A](lasting, m, others, method, request)
	needed := len(cluster.Voters()) / 2
	var patience <-chan time.Time
	for pending := len(others); pending > 0; pending-- {
		if len(answers) >= needed && satisfy(answers) {
			break
		} else if len(answers) >= needed && patience == nil {
			patience = time.After(m.cfg.ElectionTimeout / 2)
		}
		select {
		case <-patience:
			pending = 0
		case r := <-replies:
			if member, ok := cluster.Member(r.from); ok && !member.Learner && r.err == nil {
				answers = append(answers, r.answer)
			}
		case <-s.current.Done():
			return nil, rpctypes.ErrGRPCNotLeader
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if len(answers) < needed || m.standing.Load().term != s.term {
		return nil, rpctypes.ErrGRPCNotLeader
	}
	return answers, nil
}

// askLeader runs asLeader on the leader, whichever member that is or becomes.
// It may run more than once.
func askLeader[Q, A any](ctx context.Context, m *Member, method string, request Q, asLeader func(context.Context, Q) (A, error)) (answer A, err error) {
	ctx, cancel := m.bounded(ctx)
	defer cancel()
	for {
		s, err := m.awaitLeader(ctx)
		if err != nil {
			return answer, err
		}
		if s.leader == m.ID() {
			answer, err = asLeader(ctx, request)
		} else {
			answer, err = callLeader[A](ctx, m, s, method, request)
		}
		if _, answered := status.FromError(err); answered && !errors.Is(err, rpctypes.ErrGRPCNotLeader) && !errors.Is(err, rpctypes.ErrGRPCStopped) {
			return answer, err
		}
		if !sleep(ctx, m.cfg.HeartbeatInterval/2) {
			return answer, context.Cause(ctx)
		}
		if err := m.running(); err != nil {
			return answer, err
		}
	}
}

// callLeader gives up as soon as another member leads: the old one may never answer.
func callLeader[A, Q any](ctx context.Context, m *Member, s *standing, method string, request Q) (A, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for now := s; m.awaitChange(ctx, now) == nil; {
			if now = m.standing.Load(); now.term != s.term && now.leader != 0 {
				break
			}
		}
		cancel()
	}()
	var to peer.Address
	m.step(func(n *node) { to = m.addressOf(n, s.leader) })
	return call[A](ctx, m, to, method, request)
}
