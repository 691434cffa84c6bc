package archive

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store"
)

// stalling is a source whose answers are held up while its gate is locked, as if the follower were suspended.
type stalling struct {
	Source
	gate *sync.Mutex
}

func (s stalling) pass() {
	s.gate.Lock()
	defer s.gate.Unlock()
}

func (s stalling) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	defer s.pass()
	return s.Source.Range(ctx, request)
}

func (s stalling) Watch(ctx context.Context, after int64) (func() ([]*mvccpb.KeyValue, error), error) {
	next, err := s.Source.Watch(ctx, after)
	return func() ([]*mvccpb.KeyValue, error) {
		defer s.pass()
		return next()
	}, err
}

func TestATimeDuringAStallIsRefused(t *testing.T) {
	t.Parallel()
	dir, m, gate := t.TempDir(), startMember(t, inMemory()), &sync.Mutex{}
	connect := func(context.Context) (Source, error) { return stalling{local{m}, gate}, nil }
	f := running{Follower: &Follower{Archive: open(dir), Connect: connect, Logger: slog.New(slog.DiscardHandler), tick: 20 * time.Millisecond}}
	life, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { must.Do(f.Run(life)) })
	f.catchUp(t)

	gate.Lock()
	put(m, "a", "unheard")
	time.Sleep(100 * time.Millisecond)
	during := time.Now()
	time.Sleep(maxDelay)
	gate.Unlock()
	f.catchUp(t)
	if got := refusal(dir, When{Time: during}); !strings.Contains(got, "no follower was listening") {
		t.Errorf("a time during a stall gave %s", got)
	}
}

func TestStoresThatEndAlikeAreToldApart(t *testing.T) {
	dir := t.TempDir()
	fill := func(value string) *store.Member {
		m := startMember(t, inMemory())
		put(m, "/identity", value)
		put(m, "/lock", "")
		return m
	}
	unlock := func(m *store.Member) { must.Get(m.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("/lock")})) }
	first, second := fill("first"), fill("second")
	f := follow(t, dir, first, nil, 0)
	f.catchUp(t)
	unlock(first)
	unlock(second)
	f.catchUp(t)
	f.stop()

	f = follow(t, dir, second, nil, 0)
	eventually(t, "the second store was refused or followed", func() bool { return len(f.ended) > 0 || f.written() != 0 })
	if f.written() != 0 {
		t.Error("another store's changes went into the archive")
	}
}

func TestAnOvertakenFollowerLeavesItsTimeline(t *testing.T) {
	dir, m := t.TempDir(), startMember(t, inMemory())
	put(m, "a", "1")
	follow(t, dir, m, nil, 0).catchUp(t)

	other, elsewhere := startMember(t, inMemory()), t.TempDir()
	put(other, "a", "1")
	f := follow(t, elsewhere, other, nil, 0)
	f.catchUp(t)
	put(other, "b", "only in the other")
	f.catchUp(t)
	f.stop()
	later := must.Get(open(elsewhere).List(ctx))
	for _, p := range later.pieces {
		must.Do(os.Rename(filepath.Join(elsewhere, p.name()), filepath.Join(dir, p.name())))
	}

	eventually(t, "the newest timeline was the running store's again", func() bool {
		tail, _ := must.Get(open(dir).List(ctx)).tail()
		return tail.timeline > later.newest().timeline()
	})
}
