package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/up"
)

func newMemberCommand() *cobra.Command {
	group, dir := newPlaneGroup(&cobra.Command{
		Use:     "member",
		Short:   "Add machines to a plane, and remove them",
		Long:    "Add machines to a plane that keelson up runs with --peer-address, and remove them. keelson status lists them.",
		Example: "  keelson member invite invitation.json",
	})
	var ttl time.Duration
	invite := &cobra.Command{
		Use:   "invite FILE",
		Short: "Write a file with which other machines can join",
		Long:  "Write a file with which any number of machines can join the plane. Until it expires, it gives access to all keys and objects.",
		Example: `  keelson member invite invitation.json
  keelson up --join invitation.json --peer-address 10.0.0.2:2380    # on the new machine`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if ttl <= 0 {
				return errors.New("--ttl must be above zero, such as 1h")
			}
			if err := up.Invite(cmd.Context(), *dir, args[0], ttl); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Keep the file secret, and copy it to each new machine. There, run keelson up with this plane's flags and:\n\n"+
				"  --join %s --peer-address HOST:PORT\n\n", shell.Quote(args[0]))
			return err
		},
	}
	invite.Flags().DurationVar(&ttl, "ttl", 2*time.Hour, "how long the invitation is valid")
	group.AddCommand(invite, &cobra.Command{
		Use:     "remove ADDRESS",
		Short:   "Take a machine out of the plane, by its peer address or its ID",
		Example: "  keelson member remove 10.0.0.3:2380",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := up.RemoveMember(cmd.Context(), *dir, args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Removed. Its data directory still holds the plane's keys, so delete it.")
			return err
		},
	})
	return group
}
