package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/store"
)

// moveAdvice returns the commands that move etcd's data over, if that is what stopped a start.
func moveAdvice(err error) string {
	refusal, ok := errors.AsType[*store.EtcdDirError](err)
	if !ok {
		return ""
	}
	cfg := refusal.Config
	dir, absErr := filepath.Abs(cfg.Dir)
	if absErr != nil {
		dir = cfg.Dir
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(cfg.InitialCluster)) {
		for _, url := range cfg.InitialCluster[name] {
			members = append(members, name+"="+url)
		}
	}
	restore := fmt.Sprintf("keelson snapshot restore %s --skip-hash-check --data-dir %s", shell.Quote(dir+"/member/snap/db"), shell.Quote(dir+".keelson"))
	if len(members) > 0 {
		restore += fmt.Sprintf(" --name %s --initial-cluster %s --initial-cluster-token %s", shell.Quote(cfg.Name), shell.Quote(strings.Join(members, ",")), shell.Quote(cfg.ClusterToken))
	}
	return fmt.Sprintf(`
If etcd was stopped in good order, run these and start Keelson again:

  %s
  mv %s %s
  mv %s %[2]s

If etcd crashed, that file may lack its last writes: start and stop etcd once more first.
In a cluster, stop all members, and restore a copy of the same file on each, with all of them in --initial-cluster.
`, restore, shell.Quote(dir), shell.Quote(dir+".etcd-backup"), shell.Quote(dir+".keelson"))
}
