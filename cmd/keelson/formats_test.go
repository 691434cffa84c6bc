package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/must"
)

// Each archive in testdata is a data directory that a release wrote, less its keys. It holds the ConfigMap
// default/kept, and the Secret default/witness, which records that ConfigMap's UID and resourceVersion.
// The first is in the flushed state, and the second only in the log. Add one for each new format, and never change one.
func TestEveryReleasedFormatOpens(t *testing.T) {
	archives := must.Get(filepath.Glob("testdata/up-format-*.tar.gz"))
	fresh := t.TempDir()
	startUp(t, fresh)
	current := strings.Fields(string(must.Get(os.ReadFile(filepath.Join(fresh, "FORMAT")))))[1]
	if !slices.Contains(archives, "testdata/up-format-"+current+".tar.gz") {
		t.Fatalf("testdata has no data directory of format %s", current)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			dir := t.TempDir()
			must.Do(exec.Command("tar", "-xzf", archive, "-C", dir).Run())
			p := startUp(t, dir)
			if got := p.level(t); got != "1.34" {
				t.Errorf("what was written at API level 1.34 is served at %s", got)
			}
			kept := must.Get(p.ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{}))
			witness := must.Get(p.Secrets("default").Get(t.Context(), "witness", metav1.GetOptions{}))
			if got, want := string(kept.UID)+" "+kept.ResourceVersion, string(witness.Data["identity"]); got != want || kept.Data["text"] != "hello" {
				t.Errorf("got %s with %v, want %s", got, kept.Data, want)
			}
		})
	}
}
