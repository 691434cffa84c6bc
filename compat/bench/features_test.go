package bench

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// BenchmarkArchiveCost reports the CPU time of creating Pods with an archive, as a ratio to that without.
func BenchmarkArchiveCost(b *testing.B) {
	const pods = 3000
	cost := func(flags ...string) float64 {
		p := harness.StartKeelson(b, append(flags, "--disable-admission-plugins=ServiceAccount")...)
		defer p.Kill()
		s := &subject{Plane: p, b: b, admin: newClient(b, p.Config)}
		s.Kubectl("create", "namespace", namespaceOf(0))
		return s.cpuOf(func() {
			harness.Check(b, each(pods, 8, func(i int) error { return s.admin.write(http.MethodPost, podsPath(i), newPod(i, 100), nil) }))
		}).Seconds()
	}
	var with, without float64
	for b.Loop() {
		with, without = with+cost("--archive", b.TempDir()), without+cost()
	}
	b.ReportMetric(with/without, "ratio")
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
