package harness

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A Manifest is one file of the platform data set.
type Manifest struct {
	// Name is the file's, less its extensions, such as "99-webhooks".
	Name string
	YAML string
}

// Platform returns the manifests of a real platform, in the order in which they install.
func Platform(t testing.TB) []Manifest {
	t.Helper()
	var manifests []Manifest
	for _, path := range must(filepath.Glob(filepath.Join(Shared(t, "platform"), "[0-9]*.yaml.gz")))(t) {
		unzipped := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path))(t))))(t)
		manifests = append(manifests, Manifest{strings.TrimSuffix(filepath.Base(path), ".yaml.gz"), string(must(io.ReadAll(unzipped))(t))})
	}
	return manifests
}

// Install applies manifests with kubectl, as the data set's README does.
func (p *Plane) Install(manifests ...Manifest) {
	p.t.Helper()
	for _, m := range manifests {
		p.KubectlWith(m.YAML, "apply", "--server-side", "-f", "-")
		if strings.HasSuffix(m.Name, "-crds") {
			p.KubectlWith(m.YAML, "wait", "--for=condition=Established", "--timeout=60s", "-f", "-")
		}
	}
}
