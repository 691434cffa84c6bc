package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// version is set by the linker in a release. Otherwise the module's version stands in.
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print Keelson's version and the Kubernetes API levels that it serves",
		Example: "  keelson version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}

func release() string {
	own := version
	if build, ok := debug.ReadBuildInfo(); ok && own == "" {
		own = build.Main.Version
	}
	return own
}

func versionLine() string {
	return fmt.Sprintf("keelson %s, Kubernetes API %s to %s, %s %s/%s", release(), level.Oldest, level.Newest, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
