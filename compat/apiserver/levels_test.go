package apiserver

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func servedLevel(p *harness.Plane) string {
	_, minor, _ := strings.Cut(p.Kubectl("get", "--raw", "/version"), `"minor": "`)
	return "1." + minor[:2]
}

func TestTheDataOfTheNewestKubeAPIServer(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	store := startStore(t, "etcd", "http", 1)[0]
	flags := []string{"--disable-admission-plugins=ServiceAccount"}
	reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.url, flags...))
	t.Setenv(level.Variable, "")

	t.Run("is refused two levels lower", func(t *testing.T) {
		args := append(reference.Args()[1:], "--permit-port-sharing", "--bind-address=127.0.0.2", "--emulated-version="+(level.Newest-2).String())
		out, err := exec.CommandContext(t.Context(), harness.Keelson(t), append([]string{"apiserver"}, args...)...).CombinedOutput()
		if want := "the data is at API level " + level.Newest.String(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("got %v and %s, want %q", err, out, want)
		}
	})
	t.Run("is shared one level lower, with a warning", func(t *testing.T) {
		behind := startKeelson(t, store.url, append(flags, "--emulated-version="+(level.Newest-1).String())...)
		behind.AwaitOutput("a later API level has written to this store")
		behind.Kubectl("create", "configmap", "shared", "--from-literal=by=keelson")
		if got := reference.Kubectl("get", "configmap", "shared", "-o", "jsonpath={.data.by}"); got != "keelson" {
			t.Errorf("kube-apiserver reads %q", got)
		}
	})
	t.Run("is copied and checked at its own level", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "snapshot.db")
		store.etcdctl(t, "snapshot", "save", file)
		if got := servedLevel(harness.StartKeelson(t, "--from-snapshot="+file)); got != level.Newest.String() {
			t.Errorf("the copy serves %s", got)
		}
		report := harness.Run(t, exec.Command(harness.Keelson(t), "migrate", "check", "--manifests=", "--snapshot="+file))
		if !strings.Contains(report, "API level "+level.Newest.String()) || strings.Contains(report, "obstacle") {
			t.Error(report)
		}
	})
	t.Run("decides the level of a server that names none", func(t *testing.T) {
		if got := servedLevel(startKeelson(t, store.url, flags...).Plane); got != (level.Newest - 1).String() {
			t.Errorf("it serves %s, not the level that Keelson last had here", got)
		}
	})
}
