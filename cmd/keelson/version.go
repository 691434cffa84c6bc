package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/kube/server"
)

// version is set by the linker in a release. Otherwise the module's version stands in.
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print Keelson's version and the Kubernetes API level that it serves",
		Example: "  keelson version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			own := version
			if build, ok := debug.ReadBuildInfo(); ok && own == "" {
				own = build.Main.Version
			}
			api := server.Version()
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "keelson %s, Kubernetes API %s.%s, %s %s\n", own, api.Major, api.Minor, api.GoVersion, api.Platform)
			return err
		},
	}
}
