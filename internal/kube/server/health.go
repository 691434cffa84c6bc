package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/keelson/keelson/internal/kube/model/level"
)

const storeCheckTimeout = 2 * time.Second

// installHealth keeps kube-apiserver's names for the checks, since probes ask for them and exclude them by name.
func (s *server) installHealth(paths *pathMux) {
	first := slices.Concat([]healthz.HealthChecker{healthz.PingHealthz}, passed("log"), s.storeChecks("", s.cfg.StoreLiveTimeout, s.registry.SyncStore))
	started := passed(startSteps()...)
	running := healthz.NamedCheck("shutdown", func(*http.Request) error {
		if s.drain.announced.Load() {
			return errors.New("the server is shutting down")
		}
		return nil
	})
	alive := started
	if level.AtLeast(36) {
		alive = slices.Concat(passed("loopback-serving-certificate"), started) // Keelson has no such certificate to expire.
	}
	healthz.InstallHandler(paths, slices.Concat(first, alive, s.cfg.ReadyChecks)...)
	healthz.InstallLivezHandler(paths, slices.Concat(first, alive)...)
	healthz.InstallReadyzHandler(paths, append(slices.Concat(
		first, s.storeChecks("-readiness", s.cfg.StoreReadyTimeout, s.storeIsReady), started, s.cfg.ReadyChecks), healthz.NamedCheck("informer-sync", s.keyCheck()), running)...)
}

// storeIsReady passes when a store answers, its cache keeps up, and it takes new data. A restart mends no full store, so only readiness asks that.
func (s *server) storeIsReady(ctx context.Context, index int) error {
	if err := s.registry.SyncStore(ctx, index); err != nil {
		return err
	}
	return s.registry.CheckSpace(ctx, index)
}

// storeChecks makes a check for each store.
func (s *server) storeChecks(suffix string, timeout time.Duration, check func(ctx context.Context, index int) error) (checks []healthz.HealthChecker) {
	for index := range 1 + len(s.cfg.Overrides) {
		name := "etcd" + suffix
		if index > 0 {
			name = fmt.Sprintf("etcd-override%s-%d", suffix, index-1)
		}
		checks = append(checks, healthz.NamedCheck(name, func(req *http.Request) error {
			ctx, cancel := context.WithTimeout(req.Context(), cmp.Or(timeout, storeCheckTimeout))
			defer cancel()
			return check(ctx, index)
		}))
	}
	return checks
}

// passed makes checks that hold whenever the server answers at all.
func passed(names ...string) (checks []healthz.HealthChecker) {
	for _, name := range names {
		checks = append(checks, healthz.NamedCheck(name, func(*http.Request) error { return nil }))
	}
	return checks
}
