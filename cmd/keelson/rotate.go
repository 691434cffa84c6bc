package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/up"
)

func newRotateCommand() *cobra.Command {
	group := &cobra.Command{
		Use:     "rotate",
		Short:   "Replace a plane's authority and its key for tokens, in three stages",
		Long:    "Replace a plane's authority and its key for tokens: begin, switch and finish. Each stage takes effect at the plane's next start.",
		Example: "  keelson rotate begin --data-dir .keelson",
		Args:    cobra.NoArgs, // With RunE, makes a mistyped command an error.
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	dir := group.PersistentFlags().String("data-dir", defaultDataDir, "the plane's `directory`")
	stage := func(name, short string, run func(pki.Rotation) error, next string) {
		group.AddCommand(&cobra.Command{
			Use: name, Short: short, Example: "  keelson rotate " + name, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				keys, err := up.KeysOf(*dir)
				if err == nil {
					err = run(keys)
				}
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "Done. Restart the plane.", next)
				}
				return err
			},
		})
	}
	stage("begin", "Make new keys, which are trusted and don't sign yet", pki.Rotation.Begin,
		"Once every client trusts the new pki/ca.crt, run: keelson rotate switch")
	stage("switch", "Sign with the new keys, and still trust the old ones", pki.Rotation.Switch,
		"Once every client has a new certificate or token, run: keelson rotate finish")
	stage("finish", "Stop trusting the old keys, and delete them", pki.Rotation.Finish, "Then back the new keys up.")
	return group
}
