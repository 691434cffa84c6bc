package store

import "fmt"

// EtcdDirError refuses a data directory that etcd wrote. It has the configuration for which the data should be restored.
type EtcdDirError struct{ Config Config }

func (e *EtcdDirError) Error() string {
	return fmt.Sprintf("can't use %s: it is a data directory of etcd, and was left as it is; move its data over with a snapshot", e.Config.Dir)
}

// RefuseEtcdDir fails as Start would on etcd's data directory. It is for callers that write there before Start.
func RefuseEtcdDir(cfg Config) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	exists := func(name string) bool {
		_, err := cfg.FS.Stat(cfg.FS.PathJoin(cfg.Dir, "member", name))
		return err == nil
	}
	if !exists("wal") && !exists("snap") {
		return nil
	}
	if cfg.Founders != nil { // Restored without the others, each member would be a cluster of its own.
		if founders, err := cfg.Founders(); err == nil {
			cfg.InitialCluster = founders
		}
	}
	return &EtcdDirError{cfg}
}
