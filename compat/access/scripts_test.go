package access

import (
	"flag"
	"testing"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/guard/auth/authtest"
)

const scripts = "../../internal/kube/guard/auth/authtest/"

// TestRecordScripts writes the answers to which the main module holds Keelson. It is no
// routine check, because how long the reference takes to notice a write can only be guessed.
func TestRecordScripts(t *testing.T) {
	onlyToRewrite(t)
	authtest.Run(t, scripts+"testdata", harness.StartReference(t).Config, true)
}

func TestRecordConfiguredScripts(t *testing.T) {
	onlyToRewrite(t)
	for dir, flags := range map[string]string{"scripts": "flags", "older": "older-flags"} {
		t.Run(dir, func(t *testing.T) {
			site := authtest.NewSite(t, scripts+"configured/files")
			site.Run(t, scripts+"configured/"+dir, harness.StartReference(t, site.Flags(t, flags)...).Config, true)
		})
	}
}

func onlyToRewrite(t *testing.T) {
	if flag.Lookup("rewrite").Value.String() != "true" {
		t.Skip("run with -rewrite to record the reference's answers, then review the diff")
	}
}
