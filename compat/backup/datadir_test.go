package backup

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

var otherEtcds = flag.String("etcds", "", "more builds of etcd that must refuse Keelson's data directory, with commas between them")

func contentOf(dir string) map[string]string {
	files := map[string]string{}
	must.Do(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		files[path] = string(content)
		return err
	}))
	return files
}

// An upgrade by kubeadm puts etcd's image back, unless it is told otherwise.
func TestEtcdRefusesOurDataDirectory(t *testing.T) {
	m := newMember(t, "one").start(keelson(t))
	must.Get(m.client("", "").Put(t.Context(), "kept", "yes"))
	m.Signal(syscall.SIGTERM)
	before := contentOf(m.dir)
	for _, etcd := range strings.FieldsFunc(harness.Reference(t, "etcd")+","+*otherEtcds, func(r rune) bool { return r == ',' }) {
		for _, flags := range [][]string{nil, {"--force-new-cluster"}, {"--initial-cluster-state=existing"}, {"--wal-dir=" + t.TempDir()}} {
			refused := harness.Start(t, m.command(product{server: []string{etcd}}, flags...))
			refused.AwaitOutput("failed to create snapshot directory")
			if refused.Kill(); strings.Contains(refused.Log(), "ready to serve") || !maps.Equal(before, contentOf(m.dir)) {
				t.Fatalf("%s %v served or changed the directory", etcd, flags)
			}
		}
	}
	if got := must.Get(m.start(keelson(t)).client("", "").Get(t.Context(), "kept")); got.Count != 1 {
		t.Errorf("the data is gone: %v", got)
	}
}
