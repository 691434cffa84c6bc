package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// A hardCase is one run of a stress scenario. Its rows are those of its steps that are published, each by the start of its name.
type hardCase struct {
	args string
	// size is the scenario's -n, if an operation should cost no more for it. Keelson then also runs at a tenth of it.
	size int
	rows []hardRow
}

type hardRow struct{ step, name string }

var hardForPlane = []hardCase{
	{"same-name", 5000, []hardRow{{"write, 5", "A write beside 5,000 watchers of that name in other namespaces"}}},
	{"quota", 10_000, []hardRow{{"create a Pod, 10", "A create under a quota, beside 10,000 Pods"}}},
	{"-n 100 custom", 0, []hardRow{
		{"create as v2", "A create of a custom object of 40 KB with CEL rules"},
		{"list as v2", "A list of 100 of them in another version"},
		{"list as a Table", "A table of them"},
	}},
	{"lists", 3000, []hardRow{
		{"Table, paged", "`kubectl get pods -A`, for each Pod"},
		{"metadata only", "A list of metadata, for each Pod"},
	}},
	{"-n 5000 stale-pages", 0, []hardRow{{"the same pages", "The rest of a paged list after every Pod has changed, for each"}}},
	{"convert-list", 0, []hardRow{
		{"create as v1", "A create of a custom object that has a conversion webhook"},
		{"list as v2", "The first list of those in another version, for each"},
	}},
	{"-n 500 -c 1 -mode yaml list-storm", 0, []hardRow{{"1 lists at once", "A list of 500 Pods as YAML"}}},
	{"drain", 10_000, []hardRow{{"remove a Pod", "Removing one of 10,000 Pods while their namespace waits"}}},
	{"-mode claim drain", 10_000, []hardRow{{"remove a Pod", "The same while a claim waits"}}},
	{"contend", 0, []hardRow{{"patch one Pod, 50", "A patch of a Pod that 50 clients patch"}}},
	{"clusterroles", 3000, []hardRow{{"create a ClusterRole", "A create of a ClusterRole beside 3,000"}}},
	{"-mode policy guards", 0, []hardRow{{"create a Pod", "A create of a Pod under 20 policies"}}},
	{"-mode webhook guards", 0, []hardRow{{"create a Pod", "A create of a Pod through four webhooks"}}},
	{"-n 30 big-objects", 0, []hardRow{{"rewrite a 1 MB", "A write of a ConfigMap of 1 MB with five watchers"}}},
}

var hardForStore = []hardCase{
	{"-c 500 old-watches", 200_000, []hardRow{{"500 watchers", "One of 500 watchers of quiet keys resumes over 200,000 changes"}}},
	{"-c 16 snapshot", 500_000, []hardRow{{"snapshot", "A snapshot of 500,000 small values, for each"}}},
	{"prefix-watches", 50_000, []hardRow{{"watch a prefix", "A watch, a put and a cancel beside 50,000 watches of prefixes"}}},
	{"delete-watched", 100_000, []hardRow{{"delete, until", "Deleting 100,000 keys with 20 watchers, for each event"}}},
	{"tiny-keys", 1_000_000, []hardRow{{"put,", "A put of one of a million small values"}, {"last key", "A read of the last of those keys"}}},
	{"big-values", 0, []hardRow{{"put 1 MiB", "A put of 1 MiB"}, {"get", "A get of it"}}},
	{"delete-residue", 0, []hardRow{{"delete and compact", "Deleting and compacting 300,000 keys, for each"}}},
	{"-n 5000 keepalive", 0, []hardRow{{"renew", "A renewal of a lease, at the leader of three"}}},
	{"-n 5000 -mode follower keepalive", 0, []hardRow{{"renew", "The same at a follower"}}},
	{"sparse", 0, []hardRow{{"write, read and compact", "A call to a store with little to do"}}},
}

// BenchmarkHard measures work that the yardstick doesn't time, and that a simple design would make costly.
func BenchmarkHard(b *testing.B) {
	program := filepath.Join(b.TempDir(), "stress")
	harness.Run(b, exec.Command("go", "build", "-o", program, "../stress"))
	part(b, "plane", func(b *testing.B) { report(b, "hard-plane", compareHard(b, program, hardForPlane)) })
	part(b, "store", func(b *testing.B) { report(b, "hard-store", compareHard(b, program, hardForStore)) })
}

func compareHard(b *testing.B, program string, cases []hardCase) *table {
	t := newTable("Work", "Scenario", "CPU, references", "CPU, Keelson", "Ratio", "Growth", "Peak, references", "Peak, Keelson", "Ratio")
	for _, c := range cases {
		part(b, c.args, func(b *testing.B) {
			args, tenth := c.args, ""
			if c.size > 0 {
				args, tenth = fmt.Sprintf("-n %d %s", c.size, c.args), stress(b, program, fmt.Sprintf("-n %d %s", c.size/10, c.args))
			}
			reference, keelson := stress(b, program, "-ref "+args), stress(b, program, args)
			for _, row := range c.rows {
				theirCPU, theirPeak := stepCost(b, reference, row.step)
				cpu, peak := stepCost(b, keelson, row.step)
				growth := ""
				if c.size > 0 {
					tenthCPU, _ := stepCost(b, tenth, row.step)
					growth = rounded(cpu/tenthCPU, 2)
				}
				t.add(row.name, "`"+args+"`", amount(theirCPU, "µs"), amount(cpu, "µs"), rounded(cpu/theirCPU, 2), growth,
					rounded(theirPeak, 1)+" MiB", rounded(peak, 1)+" MiB", rounded(peak/theirPeak, 2))
			}
		})
	}
	return t
}

// stress returns what a scenario prints.
func stress(b *testing.B, program, args string) string {
	cmd := exec.Command(program, append([]string{
		"-limit", "20m", "-keelson", harness.Keelson(b), "-stand-in", "../stress/stand-in", "-peers", filepath.Dir(harness.Reference(b, "etcd")),
	}, strings.Fields(args)...)...)
	cmd.Env = append(os.Environ(), "REFERENCE_APISERVER="+harness.Reference(b, "kube-apiserver"))
	output := harness.Run(b, cmd)
	b.Log(output)
	return output
}

// stepCost returns the CPU time of one of a step's operations in µs, and its highest memory in MiB.
func stepCost(b *testing.B, output, step string) (cpu, peak float64) {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(step) + `.* ([\d.]+) us/op .* peak=(\d+)`).FindStringSubmatch(output)
	if found == nil {
		b.Fatalf("no step %q in:\n%s", step, output)
	}
	return harness.Must(strconv.ParseFloat(found[1], 64))(b), harness.Must(strconv.ParseFloat(found[2], 64))(b)
}
