package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// BenchmarkArchiveCost reports the CPU time of creating Pods with an archive, as a ratio to that without.
func BenchmarkArchiveCost(b *testing.B) {
	with, without := startKeelson(b, "--archive", b.TempDir()), startKeelson(b)
	b.ReportMetric(createRatio(with, without), "ratio")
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
