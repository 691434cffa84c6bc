package access

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/guard/auth/authtest"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// TestRecordScriptsOfEachLevel needs `install-references --all-levels`. A script that several levels share
// keeps the last one's answers, so record one level at a time, as with -run /1.36, to see that they agree.
func TestRecordScriptsOfEachLevel(t *testing.T) {
	onlyToRewrite(t)
	for _, l := range level.All() {
		t.Run(l.String(), func(t *testing.T) {
			harness.UseLevel(t, l)
			authtest.RunLevel(t, scripts+"levels", l, func(flags ...string) *rest.Config { return harness.StartReference(t, flags...).Config }, true)
		})
	}
}
