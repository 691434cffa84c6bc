//go:build slow

package release

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

func TestEachPackageTakesAManifest(t *testing.T) {
	dist := t.TempDir()
	harness.Run(t, exec.Command("go", "run", "-C", "../..", "./tools/release", "-version", "1.2.3", "-platforms", "linux/"+runtime.GOARCH, "-o", dist))
	for program, unpack := range map[string]string{
		"keelson":               `tar -xzf "$1"/*.tar.gz`,
		"usr/bin/keelson":       `dpkg-deb --extract "$1"/*.deb .`,
		"usr/local/bin/keelson": `tar -xf "$1"/*.image.tar && tar -xf "$(sed 's/.*"Layers":\["\([^"]*\)".*/\1/' manifest.json)"`,
	} {
		t.Run(program, func(t *testing.T) {
			dir := t.TempDir()
			cmd := exec.Command("sh", "-c", unpack, "sh", dist)
			cmd.Dir = dir
			harness.Run(t, cmd)
			program := filepath.Join(dir, program)
			if got := harness.Run(t, exec.Command(program, "version")); !strings.HasPrefix(got, "keelson v1.2.3,") {
				t.Errorf("the version is %q", got)
			}
			t.Setenv("KEELSON", program)
			harness.StartKeelson(t).KubectlWith(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`, "apply", "-f", "-")
		})
	}
}
