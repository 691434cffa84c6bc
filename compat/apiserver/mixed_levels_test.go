//go:build slow

package apiserver

import (
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestEveryKindIsSharedWithTheNewestKubeAPIServer(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	for _, ours := range []level.Level{level.Newest, level.Newest - 1} {
		t.Run(ours.String(), func(t *testing.T) {
			store, flags := startStore(t, "etcd", "http", 1)[0], []string{"--disable-admission-plugins=ServiceAccount"}
			reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.url, flags...))
			testEveryKind(t, reference, startKeelson(t, store.url, append(flags, "--emulated-version="+ours.String())...), level.Newest.String())
		})
	}
}
