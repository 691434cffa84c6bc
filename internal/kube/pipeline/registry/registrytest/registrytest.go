// Package registrytest runs a real registry for a test, over a store member on a disk in memory.
package registrytest

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/store"
)

// Start serves the resources from an empty store until the test ends.
func Start(t testing.TB, resources ...*kind.Resource) *registry.Registry {
	return StartWith(t, registry.Config{Backend: NewBackend(t), Resources: resources})
}

// StartWith is Start for a test that has its own backend or settings.
func StartWith(t testing.TB, config registry.Config) *registry.Registry {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	r, err := registry.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// NewBackend starts an empty store.
func NewBackend(t testing.TB) storage.Backend { return NewBackendWithQuota(t, 0) }

// NewBackendWithQuota starts an empty store that holds so many bytes.
func NewBackendWithQuota(t testing.TB, quota int64) storage.Backend {
	t.Helper()
	member, err := store.Start(store.Config{Dir: "store", FS: vfs.NewMem(), QuotaBytes: quota, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := member.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := member.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return storage.NewLocal(member)
}
