package etcdapi

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

func TestDiskTroubleFailsReadinessOnly(t *testing.T) {
	for reason, spoil := range map[string]func(*sim.Disk){"a sync has been pending": (*sim.Disk).Hang, "the disk is full": (*sim.Disk).Fill} {
		sim.Run(t, func(t *testing.T) {
			n := sim.NewCluster(t, 1, 1, store.Config{}).Leader()
			s, err := New(n.Member(), Options{ElectionTimeout: time.Second})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Shutdown(t.Context())
			s.Open()
			want := func(path string, code int, text string) {
				t.Helper()
				got := httptest.NewRecorder()
				s.MonitoringHandler().ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil))
				if got.Code != code || !strings.Contains(got.Body.String(), text) {
					t.Errorf("%s: got %d %q, want %d and %q", path, got.Code, got.Body, code, text)
				}
			}

			spoil(n.Disk())
			if _, err := n.Member().Put(t.Context(), &pb.PutRequest{Key: []byte("k")}); err == nil {
				t.Error("a put was acknowledged")
			}
			want("/readyz", http.StatusServiceUnavailable, reason)
			want("/livez", http.StatusOK, "ok")
			n.Disk().Heal()
			time.Sleep(time.Second)
			want("/readyz", http.StatusOK, "ok")
		})
	}
}

func TestStuckMemberEndsWatchesButNotKeepAlives(t *testing.T) {
	sim.Run(t, func(t *testing.T) {
		c := sim.NewCluster(t, 1, 3, store.Config{})
		stuck, other := c.Leader(), c.Follower()
		s, err := New(stuck.Member(), Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Shutdown(t.Context())
		stuck.Disk().Hang()
		if _, err := other.Member().Put(t.Context(), &pb.PutRequest{Key: []byte("k")}); err != nil {
			t.Fatal(err)
		}
		for method, want := range map[string]error{
			pb.Watch_Watch_FullMethodName:          rpctypes.ErrGRPCNoLeader,
			pb.Lease_LeaseKeepAlive_FullMethodName: toStatus(context.DeadlineExceeded),
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			ctx = metadata.NewIncomingContext(ctx, metadata.Pairs(rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader))
			got := s.interceptStream(nil, boundStream{ctx: ctx}, &grpc.StreamServerInfo{FullMethod: method}, func(_ any, stream grpc.ServerStream) error {
				<-stream.Context().Done()
				return stream.Context().Err()
			})
			if cancel(); !errors.Is(got, want) {
				t.Errorf("%s ended with %v, want %v", method, got, want)
			}
		}
	})
}
