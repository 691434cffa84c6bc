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
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}

func versionLine() string {
	own := version
	if build, ok := debug.ReadBuildInfo(); ok && own == "" {
		own = build.Main.Version
	}
	api := server.Version()
	return fmt.Sprintf("keelson %s, Kubernetes API %s.%s, %s %s", own, api.Major, api.Minor, api.GoVersion, api.Platform)
}
