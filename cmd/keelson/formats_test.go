package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/must"
)

// Each archive in testdata is a data directory that a release wrote, less its keys. It holds the ConfigMap
// default/kept, and the Secret default/witness, which records that ConfigMap's UID and resourceVersion.
// The first is in the flushed state, and the second only in the log. Add one for each new format, and never change one.
func TestEveryReleasedFormatOpens(t *testing.T) {
	archives := must.Get(filepath.Glob("testdata/up-format-*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("testdata has no data directory")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			dir := t.TempDir()
			must.Do(exec.Command("tar", "-xzf", archive, "-C", dir).Run())
			p := startUp(t, dir)
			kept := must.Get(p.ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{}))
			witness := must.Get(p.Secrets("default").Get(t.Context(), "witness", metav1.GetOptions{}))
			if got, want := string(kept.UID)+" "+kept.ResourceVersion, string(witness.Data["identity"]); got != want || kept.Data["text"] != "hello" {
				t.Errorf("got %s with %v, want %s", got, kept.Data, want)
			}
		})
	}
}
