package access

import (
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/auth/authtest"
)

// The main module holds Keelson to the same scripts.
func TestScriptsHoldOnTheReference(t *testing.T) {
	authtest.Run(t, "../../internal/kube/auth/authtest/testdata", harness.StartReference(t).Config, true)
}
