package store

import (
	"context"
	"errors"

	"github.com/keelson/keelson/internal/store/datadir"
)

func (c *Config) dirOptions() datadir.Options {
	return datadir.Options{Path: c.Dir, FS: c.FS, Logger: c.Logger, SegmentBytes: c.SegmentBytes, NoSync: c.UnsafeNoSync}
}

// Restore makes cfg.Dir, which must be absent or empty, the data directory of a founder of a new
// cluster, holding what fill imports. All founders must import the same. After an error nothing is left.
func Restore(ctx context.Context, cfg Config, fill func(*datadir.Importer) error) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	origin, err := foundingOrigin(cfg)
	if err != nil {
		return err
	}
	return datadir.Restore(ctx, cfg.dirOptions(), origin, fill)
}

// CheckDir fails as Start would on a directory that holds another's data. It is for callers that write there before Start.
func CheckDir(cfg Config) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	return cfg.explainEtcdDir(datadir.Check(cfg.FS, cfg.Dir))
}

// EtcdDirError refuses a data directory that only etcd wrote. It has the configuration for which the data should be restored.
type EtcdDirError struct {
	error
	Config Config
}

func (c Config) explainEtcdDir(err error) error {
	if !errors.Is(err, datadir.ErrEtcdData) {
		return err
	}
	if c.Founders != nil { // Restored without the others, each member would be a cluster of its own.
		if founders, err := c.Founders(); err == nil {
			c.InitialCluster = founders
		}
	}
	return &EtcdDirError{err, c}
}
