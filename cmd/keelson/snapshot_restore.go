package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/client/pkg/v3/types"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/up"
)

// restoreFlags are etcdutl's.
type restoreFlags struct {
	dataDir, walDir, name, peerURLs, cluster, token string
	bump                                            int64
	encryption                                      string
	markCompacted, skipHashCheck, replace           bool
	when                                            *whenFlag
}

func newRestoreCommand(defaultBump int64) *cobra.Command {
	var r restoreFlags
	cmd := &cobra.Command{
		Use:   "restore FILE|ARCHIVE",
		Short: "Create a data directory from a snapshot",
		Long: `Create the data directory of one member of a new cluster, from a snapshot of Keelson or of etcd 3.4 to 3.7,
or from a moment of an archive.
Refuses a directory that is not empty. Give every member the same file and the same --bump-revision.

With --replace it puts the snapshot into a stopped plane or member, and sets the old data aside.
A plane keeps its keys, and a member its name and its cluster.`,
		Example: "  keelson snapshot restore nightly.db --data-dir ./data",
		Args:    oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("mark-compacted") && r.markCompacted != (r.bump != 0) {
				return errors.New("--mark-compacted goes with a --bump-revision above 0, and only with that")
			}
			return r.restore(cmd, args[0])
		},
	}
	f := cmd.Flags()
	r.when = addWhenFlag(f, "the newest")
	f.StringVar(&r.dataDir, "data-dir", "", "`directory` to create (default <name>.etcd)")
	f.BoolVar(&r.replace, "replace", false, "replace the data of the stopped plane or member in --data-dir")
	f.StringVar(&r.encryption, "encryption-provider-config", "", "refuse a snapshot that the keys in this `file` don't decrypt (default that of a plane's last start)")
	f.StringVar(&r.name, "name", "default", "this member's `name`")
	f.StringVar(&r.peerURLs, "initial-advertise-peer-urls", "", "this member's peer `URLs` (default those in --initial-cluster, or http://localhost:2380)")
	f.StringVar(&r.cluster, "initial-cluster", "", "`name=URL,...` of all members (default this one alone)")
	f.StringVar(&r.token, "initial-cluster-token", "etcd-cluster", "`text` that sets the cluster apart from others")
	f.Int64Var(&r.bump, "bump-revision", defaultBump, "raise the revision by this `amount` and compact the past, so that clients list again; 0 keeps revisions and history")
	f.BoolVar(&r.markCompacted, "mark-compacted", false, "implied by --bump-revision")
	f.BoolVar(&r.skipHashCheck, "skip-hash-check", false, "take a file without a checksum, such as a stopped etcd's member/snap/db")
	f.StringVar(&r.walDir, "wal-dir", "", "has no effect: the log is in the data directory")
	f.Uint64("initial-memory-map-size", 0, "has no effect")
	f.StringP("write-out", "w", "simple", "has no effect")
	return cmd
}

func (r *restoreFlags) config() (cfg store.Config, err error) {
	cfg = store.Config{Dir: cmp.Or(r.dataDir, r.name+".etcd"), Name: r.name, ClusterToken: r.token}
	own, err := types.NewURLs(strings.Split(cmp.Or(r.peerURLs, "http://localhost:2380"), ","))
	if err != nil {
		return cfg, fmt.Errorf("--initial-advertise-peer-urls: %w", err)
	}
	members := types.URLsMap{r.name: own}
	if r.cluster != "" {
		if members, err = types.NewURLsMap(r.cluster); err != nil {
			return cfg, fmt.Errorf("--initial-cluster: %w", err)
		}
	}
	switch listed, ok := members[r.name]; {
	case !ok:
		return cfg, fmt.Errorf("--initial-cluster has no member named %q: add it, or correct --name", r.name)
	case r.peerURLs != "" && listed.String() != own.String():
		return cfg, fmt.Errorf("--initial-advertise-peer-urls is %s, but --initial-cluster gives %q %s", own, r.name, listed)
	}
	cfg.InitialCluster = map[string][]string{}
	for name, urls := range members {
		cfg.InitialCluster[name] = urls.StringSlice()
	}
	return cfg, nil
}

func (r *restoreFlags) restore(cmd *cobra.Command, path string) error {
	cfg, err := r.config()
	if err != nil {
		return err
	}
	progress, finish := showProgress(cmd.ErrOrStderr())
	defer finish()
	file, err := r.open(cmd, path, progress)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if r.replace {
		return r.replaceData(cmd, cfg, file, path)
	}
	if up.IsPlane(cfg.Dir) {
		return fmt.Errorf("%s is not empty: it holds a plane, whose data --replace replaces", cfg.Dir)
	}
	if err := r.checkKeys(cmd, file); err != nil {
		return err
	}
	revision, err := file.Restore(cmd.Context(), cfg, r.bump)
	if err != nil {
		return err
	}
	finish()
	for _, name := range slices.Sorted(maps.Keys(cfg.InitialCluster)) { // Programs that drive etcdutl wait for these two words.
		cmd.PrintErrf("added member %q at %s\n", name, strings.Join(cfg.InitialCluster[name], ","))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored %s to %s, at revision %d\n", path, cfg.Dir, revision)
	return err
}

func (r *restoreFlags) open(cmd *cobra.Command, path string, progress snapshot.Progress) (*snapshot.File, error) {
	if !archive.Is(path) {
		if r.when.given() {
			return nil, fmt.Errorf("--at chooses a moment of an archive, and %s is none", path)
		}
		return snapshot.Open(path, snapshot.Options{SkipHashCheck: r.skipHashCheck, Progress: progress})
	}
	a, err := archive.Open(path)
	if err != nil {
		return nil, err
	}
	a.Progress = progress
	file, moment, err := a.Snapshot(cmd.Context(), r.when.When)
	if errors.Is(err, archive.ErrEmpty) {
		return nil, fmt.Errorf("%w, and is not a file: name a snapshot, an archive, or the member/snap/db of a stopped etcd", err)
	} else if err == nil {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Restoring the moment %s\n", moment) // The last line reports a failure.
	}
	return file, err
}
