package etcdapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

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
