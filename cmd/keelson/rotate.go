package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/up"
)

// newPlaneGroup makes a command the parent of others that work on a plane's directory.
func newPlaneGroup(group *cobra.Command) (_ *cobra.Command, dir *string) {
	group.Args = cobra.NoArgs // With RunE, makes a mistyped command an error.
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return group, group.PersistentFlags().String("data-dir", defaultDataDir, "the plane's `directory`")
}

func newRotateCommand() *cobra.Command {
	group, dir := newPlaneGroup(&cobra.Command{
		Use:   "rotate",
		Short: "Replace a plane's authority and its key for tokens, in three stages",
		Long: `Replace a plane's authority and its key for tokens: begin, switch and finish.
The plane keeps running. When a stage returns, it is in force on all of the plane's machines.`,
		Example: "  keelson rotate begin --data-dir .keelson",
	})
	add := func(name, short string, run func(ctx context.Context, dir string) error, done string) {
		group.AddCommand(&cobra.Command{
			Use: name, Short: short, Example: "  keelson rotate " + name, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				err := run(cmd.Context(), *dir)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), done)
				}
				return err
			},
		})
	}
	stage := func(change func(pki.Folder) error) func(context.Context, string) error {
		return func(ctx context.Context, dir string) error { return up.Rotate(ctx, dir, change) }
	}
	add("begin", "Make new keys, which are trusted and don't sign yet", stage(pki.Folder.Begin),
		"The new keys are trusted. Once every client trusts the new pki/ca.crt, run: keelson rotate switch")
	add("switch", "Sign with the new keys, and still trust the old ones", stage(pki.Folder.Switch),
		"The new keys sign. Once every client has a new certificate or token, run: keelson rotate finish")
	add("finish", "Stop trusting the old keys, and delete them", stage(pki.Folder.Finish), "The old keys are gone. Back the new ones up.")
	add("share", "Give this machine's keys to the plane's others, after an edit or a stage that was cut short", up.ShareKeys, "All machines have the same keys.")
	return group
}
