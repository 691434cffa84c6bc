package authtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

// RunLevel runs the scripts that hold for an API level. They are in the folders of dir
// that are named for a level or a range, such as 1.36-1.37. Start starts a server with the level's flags.
func RunLevel(t *testing.T, dir string, l level.Level, start func(flags ...string) *rest.Config, lags bool) {
	site := NewSite(t, filepath.Join(dir, "files"))
	admin := start(site.Flags(t, "flags-"+l.String())...)
	folders, err := os.ReadDir(dir)
	must.Pass(t, err)
	for _, folder := range folders {
		if bounds := strings.Split(folder.Name(), "-"); bounds[0] <= l.String() && l.String() <= bounds[len(bounds)-1] {
			site.Run(t, filepath.Join(dir, folder.Name()), admin, lags)
		}
	}
}
