package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
)

type callerKey struct{}

// Identify says who is behind a context. It is asked anew for each request, since a stream can outlive its token.
type Identify func(context.Context) (auth.Caller, error)

// WithCaller makes a context a client's. Requests under any other are the process's own, and may do anything.
func WithCaller(ctx context.Context, identify Identify) context.Context {
	return context.WithValue(ctx, callerKey{}, identify)
}

// asMember is for what a member does of its own accord in the course of a client's request.
func asMember(ctx context.Context) context.Context { return WithCaller(ctx, nil) }

func callerIn(ctx context.Context) (auth.Caller, error) {
	if identify, _ := ctx.Value(callerKey{}).(Identify); identify != nil {
		return identify(ctx)
	}
	return auth.Caller{}, nil
}

// Auth returns the users and roles as this member has applied them.
func (m *Member) Auth() *auth.State { return m.storage.Machine.Auth() }

// Authorize refuses a request that the context's caller may not make. The methods for keys and leases
// see to that themselves, and so does every write. Watch and the other reads leave it to their caller.
func (m *Member) Authorize(ctx context.Context, request proto.Message) error {
	if !m.Auth().Enabled {
		return nil
	}
	caller, err := callerIn(ctx)
	if err != nil {
		return err
	}
	return m.storage.Machine.Permit(caller, request)
}

// authorizeKeys refuses a caller who may not learn of these keys.
func (m *Member) authorizeKeys(ctx context.Context, keys [][]byte) error {
	state := m.Auth()
	caller, err := callerIn(ctx)
	if err != nil || state.PermitRoot(caller) == nil {
		return err
	}
	for _, key := range keys {
		if err := state.Permit(caller, auth.Read, key, nil); err != nil {
			return err
		}
	}
	return nil
}

// ChangeAuth replicates a change of users or roles. A password in it must already be hashed.
func (m *Member) ChangeAuth(ctx context.Context, kind machine.Kind, request proto.Message) (*pb.ResponseHeader, error) {
	header, err := m.propose(ctx, kind, request)
	if err != nil {
		return nil, err
	}
	return m.stamp(header.(*pb.ResponseHeader)), nil
}

// SetTokenTTL says for how long a simple token may go unused on this member.
func (m *Member) SetTokenTTL(ttl time.Duration) { m.sessions.SetTTL(ttl) }

// LogIn returns a simple token that all members accept, for a user whose password was checked at a revision of Auth.
// It fails with ErrGRPCAuthOldRevision if that is no longer the newest.
func (m *Member) LogIn(ctx context.Context, user string, checkedAt uint64) (token string, err error) {
	secret := rand.Text()
	ctx = WithCaller(ctx, func(context.Context) (auth.Caller, error) { return auth.Caller{Revision: checkedAt}, nil })
	_, err = m.propose(ctx, machine.LogIn, &pb.InternalAuthenticateRequest{Name: user, SimpleToken: digest(secret)})
	return fmt.Sprint(secret, ".", m.replica.Applied()), err
}

// UserOf returns whom a simple token was given to.
func (m *Member) UserOf(ctx context.Context, token string) (user string, ok bool) {
	secret, suffix, _ := strings.Cut(token, ".")
	index, err := strconv.ParseUint(suffix, 10, 64)
	if err != nil {
		return "", false
	}
	if machine.LogIndex(index) > m.replica.Applied() { // Another member gave it out, and this one has yet to hear of it.
		_ = m.Linearize(ctx) // If it can't, the token is unknown.
	}
	return m.sessions.Use(digest(secret))
}

func digest(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }
