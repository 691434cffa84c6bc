// Package protocol checks that the answers recorded for Keelson's own tests are still the reference's.
package protocol

import (
	"os/exec"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

func TestTheScriptsHoldOnTheReference(t *testing.T) {
	reference := harness.StartReference(t)
	harness.Run(t, exec.Command("go", "test", "-C", "../..", "-vet=off", "-count=1", "-run=TestProtocol", "./internal/kube/pipeline/rest", "-reference", reference.Kubeconfig))
}
