package bench

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/compat/harness"
)

// releaseProfile guides the compiler in the build of a release.
const releaseProfile = "../../tools/release/cpu.pprof"

// BenchmarkProfile takes a CPU profile of mixed work, which with -publish becomes that of releases.
func BenchmarkProfile(b *testing.B) {
	s, dir := startKeelson(b), b.TempDir()
	c := &cluster{subject: s, nodes: make([]*node, 500)}
	var parts []string
	for i, work := range []func(){
		func() { c.fill(new(scaleFigures)) },
		func() { c.readAndWatch() },
		func() { holdObjects(s, "/apis/"+group+"/v1", "things0", "Thing0") },
	} {
		var profile bytes.Buffer
		var taking errgroup.Group
		taking.Go(func() error {
			_, err := s.admin.copyAnswer(&profile, http.MethodGet, "/debug/pprof/profile?seconds=15", asJSON, nil)
			return err
		})
		work()
		harness.Check(b, taking.Wait())
		parts = append(parts, filepath.Join(dir, strconv.Itoa(i)))
		harness.Check(b, os.WriteFile(parts[i], profile.Bytes(), 0o600))
	}
	merged := harness.Run(b, exec.Command("go", append([]string{"tool", "pprof", "-proto"}, parts...)...))
	if *publish {
		harness.Check(b, os.WriteFile(releaseProfile, []byte(merged), 0o644))
	}
}

// BenchmarkGuided gives the cost of a build with the profile as a ratio to that of a plain one.
func BenchmarkGuided(b *testing.B) {
	plain, binary := startKeelson(b), filepath.Join(b.TempDir(), "keelson")
	harness.Run(b, exec.Command("go", "build", "-C", "../..", "-pgo="+harness.Must(filepath.Abs(releaseProfile))(b), "-o", binary, "./cmd/keelson"))
	b.Setenv("KEELSON", binary)
	reportCPU(startKeelson(b), plain)
}

// readAndWatch gets and lists Pods in both encodings, while their nodes report and renew.
func (c *cluster) readAndWatch() {
	harness.Check(c.b, each(4*c.pods(), 16, func(i int) error {
		format, pod := []string{asProtobuf, asJSON}[i%2], i/4
		switch {
		case i%1000 < 2:
			return c.admin.send(http.MethodGet, podsPath(pod), format, nil)
		case i%16 == 2:
			return c.report(pod, 1)
		case i%16 == 3:
			return c.nodes[i%len(c.nodes)].renew()
		}
		return c.admin.send(http.MethodGet, podsPath(pod)+"/"+podName(pod), format, nil)
	}))
}
