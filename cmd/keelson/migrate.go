package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/migrate"
)

func newMigrateCommand() *cobra.Command {
	group := &cobra.Command{
		Use:     "migrate",
		Short:   "Prepare and verify a cluster's move from etcd and kube-apiserver",
		Example: "  keelson migrate check --snapshot nightly.db",
		Args:    cobra.NoArgs, // With RunE, makes a mistyped command an error.
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(newMigrateCheckCommand(), newMigrateVerifyCommand())
	return group
}

func newMigrateCheckCommand() *cobra.Command {
	var cfg migrate.Config
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say whether a cluster can move to Keelson, and how",
		Long: `Read a cluster's static Pod manifests, the configuration files that they name and a snapshot, and change nothing.

It lists the flags that Keelson would refuse or ignore and the objects that it couldn't serve,
and then the steps over and back. It fails if anything stands in the way.`,
		Example: "  keelson migrate check --manifests /etc/kubernetes/manifests --snapshot nightly.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := os.Stat(cfg.Manifests); errors.Is(err, os.ErrNotExist) && !cmd.Flags().Changed("manifests") {
				cfg.Manifests = "" // This is no control-plane node. The report says what wasn't checked.
			}
			if cfg.Manifests == "" && cfg.Snapshot == "" {
				return errors.New("there is nothing to check: give --manifests, --snapshot or both")
			}
			report, err := migrate.Check(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if err := report.Write(cmd.OutOrStdout()); err != nil || report.Obstacles() == 0 {
				return err
			}
			return fmt.Errorf("obstacles found: %d", report.Obstacles())
		},
	}
	cmd.Flags().StringVar(&cfg.Manifests, "manifests", "/etc/kubernetes/manifests", "`folder` of static Pod manifests; empty to check only a snapshot")
	cmd.Flags().StringVar(&cfg.Snapshot, "snapshot", "", "snapshot `file` of the cluster's store")
	cmd.Flags().StringVar(&cfg.EncryptionConfig, "encryption-provider-config", "", "`file` with the keys of the snapshot's encrypted objects")
	return cmd
}
