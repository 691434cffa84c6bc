package harness

import (
	"bytes"
	"compress/gzip"
	"fmt"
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
	for _, path := range Must(filepath.Glob(filepath.Join(Shared(t, "platform"), "[0-9]*.yaml.gz")))(t) {
		unzipped := Must(gzip.NewReader(bytes.NewReader(Must(os.ReadFile(path))(t))))(t)
		manifests = append(manifests, Manifest{strings.TrimSuffix(filepath.Base(path), ".yaml.gz"), string(Must(io.ReadAll(unzipped))(t))})
	}
	return manifests
}

// Install applies manifests with kubectl, as the data set's README does.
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
