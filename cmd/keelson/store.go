package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/etcdapi/daemon"
)

func newStoreCommand() *cobra.Command {
	run := func(cmd *cobra.Command, args []string) error {
		return daemon.Main(cmd.Context(), cmd.CommandPath(), args, os.Environ(), cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	cmd := &cobra.Command{
		Use:                "store",
		Short:              "Run one member of a store, in etcd's place",
		Example:            "  keelson store --data-dir ./data",
		DisableFlagParsing: true, // etcd's syntax is not cobra's.
		RunE:               run,
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _ = run(cmd, []string{"--help"}) })
	return cmd
}
