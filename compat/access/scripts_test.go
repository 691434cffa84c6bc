package access

import (
	"flag"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/auth/authtest"
)

// TestRecordScripts writes the answers to which the main module holds Keelson. It is no
// routine check, because how long the reference takes to notice a write can only be guessed.
func TestRecordScripts(t *testing.T) {
	if flag.Lookup("rewrite").Value.String() != "true" {
		t.Skip("run with -rewrite to record the reference's answers, then review the diff")
	}
	authtest.Run(t, "../../internal/kube/auth/authtest/testdata", harness.StartReference(t).Config, true)
}
