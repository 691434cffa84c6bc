//go:build slow

package differ

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestSnapshotsAreCheckedAndOpenedAtTheirOwnLevel(t *testing.T) {
	harness.AtLiveLevels(t, func(t *testing.T) {
		t.Run("stable", func(t *testing.T) { openSnapshot(t, ownSamples("."), nil) })
		t.Run("beta and encrypted", func(t *testing.T) {
			samples, flags := betaSamples()
			openSnapshot(t, samples, append(flags, "--encryption-provider-config="+harness.Must(filepath.Abs("testdata/encryption.json"))(t)))
		})
	})
}

// openSnapshot has the reference store the samples, and gives its snapshot to migrate check and to a copy.
func openSnapshot(t *testing.T, samples []*sample, flags []string) {
	own, store := harness.Level(), harness.StartEtcd(t, "--unsafe-no-fsync")
	reference := connect(t, harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, store.URL, flags...))
	var written []*session
	p := newPlanner(reference)
	for _, s := range samples {
		s.unchanged = true
		if pl := p.plan(s); !pl.tended() {
			session := reference.open(pl)
			for _, step := range slices.Concat([]string{"create"}, session.subresources()) {
				if a := session.ask(probe{step: step}); a.Code >= 300 {
					t.Errorf("%s: %s: %s", pl.name, step, a.Body)
				}
			}
			written = append(written, session)
		}
	}
	file := filepath.Join(t.TempDir(), "snapshot.db")
	harness.Run(t, exec.Command(harness.Reference(t, "etcdctl"), "--endpoints="+store.URL, "snapshot", "save", file))

	harness.UseLevel(t, level.Oldest) // The variable has no say over a snapshot.
	check := []string{"migrate", "check", "--snapshot=" + file, "--manifests=" + manifests(t, own, flags)}
	for _, flag := range flags {
		if strings.HasPrefix(flag, "--encryption") {
			check = append(check, flag)
		}
	}
	report, err := exec.Command(harness.Keelson(t), check...).CombinedOutput()
	if want := "API level " + own.String() + "\n  nothing to change"; err != nil || !strings.Contains(string(report), want) {
		t.Errorf("migrate check ends with %v, and should say %q:\n%.3000s", err, want, report)
	}

	copied := connect(t, harness.StartKeelson(t, append(flags, "--from-snapshot="+file)...))
	if got := text(decode[object](copied.send("GET", "/version", nil).Body), "/gitVersion"); got != "v"+own.Release()+"+keelson" {
		t.Errorf("the copy serves %s", got)
	}
	for _, s := range written {
		for _, lines := range compare(s.plan, probe{step: "get"}, reference.send("GET", s.item, nil), copied.send("GET", s.item, nil)) {
			if len(lines) > 0 {
				t.Errorf("%s:\n%s", s.name, strings.Join(lines, "\n"))
			}
		}
	}
}

// manifests returns a folder with the static Pod of a kube-apiserver.
func manifests(t *testing.T, l level.Level, flags []string) (dir string) {
	dir = t.TempDir()
	pod := object{"apiVersion": "v1", "kind": "Pod", "spec": object{"containers": []object{{
		"name": "kube-apiserver", "image": "kube-apiserver:v" + l.Release(), "command": slices.Concat([]string{"kube-apiserver"}, flags),
	}}}}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "kube-apiserver.json"), encode(pod), 0o600))
	return dir
}
