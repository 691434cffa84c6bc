// Package servertest runs a whole control plane inside a test: what `keelson up` runs, on a free loopback port.
package servertest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/simulate"
	"github.com/keelson/keelson/internal/up"
)

// Start returns the administrator's configuration of a plane that ends with the test.
// It has no client-side rate limit. Like a bare kube-apiserver, the plane has no controllers.
// The arguments are the policy and simulation flags of `keelson up`.
func Start(t testing.TB, arguments ...string) *rest.Config {
	t.Helper()
	return StartWithControllers(t, housekeeping.Selection{}, arguments...)
}

// StartWithControllers is Start with housekeeping.
func StartWithControllers(t testing.TB, controllers housekeeping.Selection, arguments ...string) *rest.Config {
	t.Helper()
	policy, set := flags.Policy(), pflag.NewFlagSet("up", pflag.ContinueOnError)
	policy.AddTo(set)
	var simulation simulate.Config
	simulation.AddTo(set)
	if err := set.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	if !set.Changed("emulated-version") { // A new plane would get the newest level, and the process may have another.
		_ = set.Set("emulated-version", level.Served().String()) // The flag takes any text.
	}
	cfg := up.Config{
		DataDir:     t.TempDir(),
		Controllers: &controllers,
		Listen:      "127.0.0.1:0",
		Simulation:  simulation,
		Policy:      policy,
		Logger:      slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	// Not t.Context, which would end before the cleanups that still need the plane.
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		if err := up.Run(ctx, cfg, func(_, kubeconfig string) { ready <- kubeconfig }); err != nil {
			t.Errorf("the plane failed: %v", err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-ended
	})

	select {
	case <-ended:
		t.FailNow()
		return nil
	case kubeconfig := <-ready:
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		config.QPS = -1
		return config
	}
}
