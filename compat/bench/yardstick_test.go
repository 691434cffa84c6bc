package bench

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

var runs = flag.Int("runs", 3, "how many runs of the yardstick give a median")

// A figure is one of the yardstick's, and the highest ratio that Keelson allows itself.
type figure struct{ key, name, unit, goal string }

var planeFigures = []figure{
	{"ready_ms", "Start to ready", "ms", "0.07"},
	{"idle.rss_mib", "Memory when idle", "MiB", "0.28"},
	{"end.rss_mib", "Memory after the load", "MiB", "0.25"},
	{"idle.cpu_ms_per_s", "CPU when idle", "ms/s", "0.2"},
	{"create.cpu_us", "Create a Pod", "µs", "0.12"},
	{"patch.cpu_us", "Patch a Pod's status", "µs", "0.12"},
	{"apply.cpu_us", "Apply a Deployment", "µs", "0.12"},
	{"lease.cpu_us", "Renew a Lease", "µs", "0.12"},
	{"get.cpu_us", "Get a Pod", "µs", "0.12"},
	{"list_pb.cpu_us", "List 3,000 Pods as protobuf", "µs", "0.1"},
	{"list_json.cpu_us", "List 3,000 Pods as JSON", "µs", "0.15"},
	{"list_label.cpu_us", "List 30 of them by label", "µs", "0.12"},
	{"watch.cpu_us", "Tell one of 100 watchers", "µs", "0.3"},
	{"cr_create.cpu_us", "Create a custom object", "µs", "0.12"},
	{"cr_list.cpu_us", "List 600 custom objects", "µs", "0.12"},
}

var storeFigures = []figure{
	{key: "cas.cpu_us", name: "Compare and swap", goal: "0.45"},
	{key: "get.cpu_us", name: "Get", goal: "0.5"},
	{key: "scan.cpu_us", name: "Page through 50,000 keys", goal: "0.35"},
	{key: "count.cpu_us", name: "Count them", goal: "0.05"},
	{key: "watch.cpu_us", name: "Tell one of 200 watchers", goal: "0.4"},
	{key: "idle.rss_mib", name: "Memory when idle"},
	{key: "end.rss_mib", name: "Memory after the load", goal: "0.5"},
	{key: "end.disk_mib", name: "Disk after the load", goal: "0.5"},
}

func BenchmarkPlane(b *testing.B) {
	up := []string{"-up", harness.Keelson(b) + " up"}
	got := yardstick(b, "plane-start", up...)
	maps.Copy(got, yardstick(b, "plane-load", up...))
	t := newTable("Figure", "References", "Keelson", "Ratio", "Goal", "Ratio of p99")
	var bars []bar
	for _, f := range planeFigures {
		t.add(f.name, amount(got["ref."+f.key], f.unit), amount(got[f.key], f.unit), got.ratio(f.key), f.goal, got.p99Ratio(f.key))
		bars = append(bars, bar{f.name, got["ratio."+f.key]})
	}
	report(b, "plane", t)
	if *publish {
		var picture bytes.Buffer
		harness.Check(b, drawChart(&picture, bars))
		harness.Check(b, os.WriteFile(chartPath, picture.Bytes(), 0o644))
	}
}

func BenchmarkStore(b *testing.B) {
	store := harness.Keelson(b) + " store"
	one, three := yardstick(b, "store-load", "-store", store), yardstick(b, "store-load", "-store", store, "-members", "3")
	t := newTable("Figure", "Ratio, 1 member", "Ratio, 3 members", "Goal", "Ratio of p99, 1", "Ratio of p99, 3")
	for _, f := range storeFigures {
		t.add(f.name, one.ratio(f.key), three.ratio(f.key), f.goal, one.p99Ratio(f.key), three.p99Ratio(f.key))
	}
	report(b, "store", t)
}

// medians are the yardstick's figures by name.
type medians map[string]float64

func (m medians) ratio(key string) string {
	if ratio, measured := m["ratio."+key]; measured {
		return rounded(ratio, 2)
	}
	return "not measured"
}

func (m medians) p99Ratio(key string) string {
	if phase, timed := strings.CutSuffix(key, ".cpu_us"); timed {
		return m.ratio(phase + ".p99_ms")
	}
	return ""
}

// yardstick runs a scenario on the references and on Keelson, several times.
func yardstick(b *testing.B, scenario string, flags ...string) medians {
	program := filepath.Join(b.TempDir(), "yardstick")
	harness.Run(b, exec.Command("go", "build", "-C", "../yardstick", "-o", program, "."))
	args := append([]string{scenario, "-vs", "-ref-store", harness.Reference(b, "etcd"), "-ref-apiserver", harness.Reference(b, "kube-apiserver")}, flags...)
	samples := map[string][]float64{}
	for range *runs {
		for line := range strings.Lines(harness.Run(b, exec.Command(program, args...))) {
			words := strings.Fields(line)
			samples[words[0]] = append(samples[words[0]], harness.Must(strconv.ParseFloat(words[1], 64))(b))
		}
	}
	if len(samples["ok"]) != *runs || slices.Contains(samples["ok"], 0) {
		b.Fatalf("%s didn't end well in each run: %v", scenario, samples)
	}
	got := medians{}
	for key, values := range samples {
		slices.Sort(values)
		got[key] = values[len(values)/2]
	}
	return got
}
