//go:build slow

package apiserver

import (
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestEveryKindIsSharedWithTheNewestKubeAPIServer(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	store, flags := startStore(t, "etcd", "http", 1)[0], []string{"--disable-admission-plugins=ServiceAccount"}
	reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.url, flags...))
	testEveryKind(t, reference, startKeelson(t, store.url, flags...), level.Newest.String())
}
