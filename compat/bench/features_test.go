package bench

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/keelson/keelson/compat/harness"
)

// BenchmarkArchiveCost reports the CPU time of creating Pods with an archive, as a ratio to that without.
// The two planes take turns of a hundred Pods, so that a drift in the machine's speed falls on both.
func BenchmarkArchiveCost(b *testing.B) {
	const pods, turn = 6000, 100
	var with, without time.Duration
	for b.Loop() {
		planes := []*subject{startWithNamespaces(b, pods, "--archive", b.TempDir()), startWithNamespaces(b, pods)}
		before := []time.Duration{planes[0].usage().cpu, planes[1].usage().cpu}
		for first := 0; first < pods; first += turn {
			for _, s := range planes {
				harness.Check(b, each(turn, 8, func(i int) error {
					return s.admin.write(http.MethodPost, podsPath(first+i), newPod(first+i, 100), nil)
				}))
			}
		}
		time.Sleep(settle)
		with, without = with+planes[0].usage().cpu-before[0], without+planes[1].usage().cpu-before[1]
		planes[0].Kill()
		planes[1].Kill()
	}
	b.ReportMetric(with.Seconds()/without.Seconds(), "ratio")
}

func startWithNamespaces(b *testing.B, pods int, flags ...string) *subject {
	p := harness.StartKeelson(b, append(flags, "--disable-admission-plugins=ServiceAccount")...)
	for i := 0; i < pods; i += podsPerNamespace {
		p.Kubectl("create", "namespace", namespaceOf(i))
	}
	return &subject{Plane: p, b: b, admin: newClient(b, p.Config)}
}

// BenchmarkRun times the whole of keelson run, on a new plane and on a copy of one with the platform's CRDs.
func BenchmarkRun(b *testing.B) {
	crds, saved := b.TempDir(), filepath.Join(b.TempDir(), "saved")
	for _, m := range harness.Platform(b) {
		harness.Check(b, os.WriteFile(filepath.Join(crds, m.Name+".yaml"), []byte(m.YAML), 0o600))
	}
	harness.Run(b, exec.Command(harness.Keelson(b), "run", "--apply-crds", crds, "--save", saved))
	for name, flags := range map[string][]string{"new": nil, "simulated": {"--simulate"}, "copy": {"--from", saved}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				harness.Run(b, exec.Command(harness.Keelson(b), append(append([]string{"run"}, flags...), "--", "true")...))
			}
		})
	}
}
