package harness

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// platformVariable names a folder with the rendered charts of a real cluster, whose licences keep them out of this repository.
const platformVariable = "KEELSON_PLATFORM"

// A Manifest is one file of a platform.
type Manifest struct {
	// Name is the file's, less its extensions, such as "99-webhooks".
	Name string
	YAML string
}

// Platform returns the manifests of a small platform, and of the real one if there is one, in the order in which they install.
// The last holds webhooks.
func Platform(t testing.TB) []Manifest {
	t.Helper()
	manifests := readManifests(t, filepath.Join(Must(checkout())(t), "compat", "harness", "testdata", "platform"))
	if HasRealPlatform() {
		manifests = append(manifests, RealPlatform(t)...)
	}
	slices.SortFunc(manifests, func(a, b Manifest) int { return strings.Compare(a.Name, b.Name) })
	return manifests
}

// HasRealPlatform reports whether Platform includes the real one.
func HasRealPlatform() bool { return os.Getenv(platformVariable) != "" }

// RealPlatform is for a test or a benchmark that means nothing without the real platform.
func RealPlatform(t testing.TB) []Manifest {
	t.Helper()
	if !HasRealPlatform() {
		t.Fatalf("set %s to the data set that docs/testing.md describes", platformVariable)
	}
	return readManifests(t, os.Getenv(platformVariable))
}

func readManifests(t testing.TB, dir string) (manifests []Manifest) {
	t.Helper()
	for _, path := range Must(filepath.Glob(filepath.Join(dir, "[0-9]*.yaml*")))(t) {
		text := Must(os.ReadFile(path))(t)
		if filepath.Ext(path) == ".gz" {
			text = Must(io.ReadAll(Must(gzip.NewReader(bytes.NewReader(text)))(t)))(t)
		}
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		manifests = append(manifests, Manifest{name, string(text)})
	}
	if len(manifests) == 0 {
		t.Fatalf("%s holds no manifests", dir)
	}
	return manifests
}

// Install applies manifests with kubectl, and waits for each file of CRDs.
func (p *Plane) Install(manifests ...Manifest) {
	p.t.Helper()
	for _, m := range manifests {
		p.KubectlWith(m.YAML, "apply", "--server-side", "-f", "-")
		if strings.HasSuffix(m.Name, "-crds") {
			p.awaitEstablished(m)
		}
	}
}

// awaitEstablished tries again, since kubectl gives up on a CRD that kube-apiserver has given no conditions yet.
func (p *Plane) awaitEstablished(m Manifest) {
	p.t.Helper()
	Eventually(p.t, "the CRDs of "+m.Name, func() error {
		wait := p.Command("kubectl", "wait", "--for=condition=Established", "-f", "-")
		wait.Stdin = strings.NewReader(m.YAML)
		if out, err := wait.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
}
