package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// tricks are the places where Keelson leans on how Go's runtime works. Each is switched off by taking a text out of a file.
var tricks = []struct {
	name, file, text string
	measure          func(with, without *subject)
}{
	{"stack", "internal/kube/server/filters.go", "withGrownStack", reportCPU},
	{"gathering", "internal/kube/server/listener.go", "ConnState: gatherForHTTP2,", reportCPU},
	{"sockets", "internal/nonblock/nonblock.go", "Wrap", reportCPU},
	{"collector", "internal/memory/collector.go", "\tsetGrowth()\n", reportCPU},
	{"turns", "internal/kube/server/filters.go", "withTurns", reportBystander},
}

// BenchmarkTricks shows that each trick still pays, as the ratio of a cost with it to that without.
func BenchmarkTricks(b *testing.B) {
	for _, trick := range tricks {
		b.Run(trick.name, func(b *testing.B) {
			with := startKeelson(b)
			b.Setenv("KEELSON", buildWithout(b, trick.file, trick.text))
			trick.measure(with, startKeelson(b))
		})
	}
}

func reportCPU(with, without *subject) {
	with.b.ReportMetric(createRatio(with, without), "create-ratio")
	with.b.ReportMetric(getRatio(with, without), "get-ratio")
	with.b.ReportMetric(sparseGetRatio(with, without), "sparse-get-ratio")
}

func reportBystander(with, without *subject) {
	with.b.ReportMetric(postManyCRDs(with).p99/postManyCRDs(without).p99, "p99-ratio")
}

func buildWithout(b *testing.B, file, text string) (binary string) {
	root, dir := harness.Must(filepath.Abs("../.."))(b), b.TempDir()
	original, changed, overlay := filepath.Join(root, file), filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	before, after, found := strings.Cut(string(harness.Must(os.ReadFile(original))(b)), text)
	if !found {
		b.Fatalf("%s no longer has %q", file, text)
	}
	harness.Check(b, os.WriteFile(changed, []byte(before+after), 0o600))
	replacements := harness.Must(json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}}))(b)
	harness.Check(b, os.WriteFile(overlay, replacements, 0o600))
	binary = filepath.Join(dir, "keelson")
	harness.Run(b, exec.Command("go", "build", "-C", root, "-overlay", overlay, "-o", binary, "./cmd/keelson"))
	return binary
}
