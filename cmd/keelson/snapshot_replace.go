package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/up"
)

// replaceData puts a snapshot into a stopped plane or member.
func (r *restoreFlags) replaceData(cmd *cobra.Command, cfg store.Config, file *snapshot.File, path string) (err error) {
	bump, aside := r.bump, ""
	alone := func() { // No other member has to arrive at the same revision.
		if !cmd.Flags().Changed("bump-revision") {
			bump = snapshot.FreshBump(file.Revision())
		}
	}
	if up.IsPlane(cfg.Dir) {
		alone()
		aside, err = up.Replace(cmd.Context(), cfg.Dir, file, bump, r.encryption)
	} else if cfg, err = r.asBefore(cmd, cfg); err == nil {
		if len(cfg.InitialCluster) == 1 {
			alone()
		}
		if err = r.checkKeys(cmd, file); err == nil {
			aside, err = file.Replace(cmd.Context(), cfg, bump)
		}
	}
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	text := fmt.Sprintf("Restored %s to %s, at revision %d\nThe old data is in %s: delete it once all is well\n", path, cfg.Dir, file.Revision()+bump, aside)
	if len(cfg.InitialCluster) > 1 {
		text += "Restore the same file on each member before you start any: " + strings.Join(slices.Sorted(maps.Keys(cfg.InitialCluster)), ", ") + "\n"
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

// asBefore keeps a member's name and cluster, unless flags give others. With the flags' defaults, each member would become a cluster of its own.
func (r *restoreFlags) asBefore(cmd *cobra.Command, cfg store.Config) (store.Config, error) {
	switch found, err := store.HasData(cfg.Dir); {
	case err != nil:
		return cfg, err
	case !found:
		return cfg, fmt.Errorf("%s holds neither a plane nor a member: correct --data-dir, or leave out --replace", cfg.Dir)
	case r.cluster != "" || r.peerURLs != "":
		return cfg, nil
	}
	name, voters, err := store.Membership(cfg.Dir)
	switch {
	case errors.Is(err, datadir.ErrInUse):
		return cfg, err
	case err != nil:
		return cfg, fmt.Errorf("%s doesn't tell its cluster (%w): give --name and --initial-cluster", cfg.Dir, err)
	case cmd.Flags().Changed("name") && name != r.name:
		return cfg, fmt.Errorf("%s is the directory of member %q: correct --name, or give --initial-cluster too", cfg.Dir, name)
	}
	cfg.Name, cfg.InitialCluster = name, voters
	return cfg, nil
}

// checkKeys needs the flag, since a member doesn't know its API servers' keys.
func (r *restoreFlags) checkKeys(cmd *cobra.Command, file *snapshot.File) error {
	if r.encryption == "" {
		return nil
	}
	return up.CheckReadable(cmd.Context(), file, r.encryption)
}
