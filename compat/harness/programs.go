// Package harness runs Keelson, the references and real clients for tests.
//   - Everything listens on loopback, keeps its files in the test's temporary folder and ends with the test.
//   - A program that is missing fails the test; nothing is skipped in silence.
//
// KEELSON names a built keelson, and KEELSON_REFERENCES the folder that install-references filled.
// Without them, keelson is built from this checkout and the references are looked for in the user's cache.
package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Reference returns the path of an installed program, such as "etcd", "kubectl", "helm" or "helm3".
// A "kube-apiserver" is that of the current Level.
func Reference(t testing.TB, name string) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	bin := cmp.Or(os.Getenv("KEELSON_REFERENCES"), filepath.Join(cache, "keelson", "references", "bin"))
	path, err := exec.LookPath(filepath.Join(bin, installedName(name)))
	if err != nil {
		t.Fatalf("%v: run compat/install-references, with --all-levels for 1.35 and 1.36", err)
	}
	return path
}

// Keelson returns the path of the binary under test.
func Keelson(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("KEELSON"); path != "" {
		return path
	}
	return Must(buildKeelson())(t)
}

var checkout = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(filepath.Dir(strings.TrimSpace(string(goMod)))), err
})

// buildKeelson writes to a lasting path, so that Go skips the link when nothing has changed.
var buildKeelson = sync.OnceValues(func() (string, error) {
	root, err := checkout()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "keelson")
	if out, err := exec.Command("go", "build", "-C", root, "-o", binary, "./cmd/keelson").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build keelson: %w\n%s", err, out)
	}
	return binary, nil
})
