// Command keelson is the stateful core of a Kubernetes cluster: its store and its API server.
// This package holds only flags and wiring, in a file for each command.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/child"
	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/memory"
)

func main() {
	memory.Manage()
	health.Release = release()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := commandFor(os.Args[0]).ExecuteContext(ctx); err != nil {
		os.Exit(report(err))
	}
}

// report prints a failure, and returns the exit status.
func report(err error) (status int) {
	exit, ofCommand := errors.AsType[*child.Exit](err)
	if !ofCommand || exit.Cause != nil || err.Error() != exit.Error() { // A user's command that ran has spoken for itself.
		fmt.Fprintln(os.Stderr, "keelson:", err)
		fmt.Fprint(os.Stderr, moveAdvice(err))
	}
	if ofCommand {
		return exit.Status
	}
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Version: versionLine(),
		Short:   "The stateful core of a Kubernetes cluster: its store and its API server",
		Example: "  keelson up",
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newUpCommand(), newRunCommand(), newEnvtestCommand(), newStoreCommand(), newAPIServerCommand(), newSnapshotCommand(), newArchiveCommand(), newHistoryCommand(), newUndoCommand(),
		newMigrateCommand(), newStatusCommand(), newKubeconfigCommand(), newRotateCommand(), newMemberCommand(), newOperatorCommand(), newVersionCommand())
	return root
}

// newLogger returns the process's logger, and sends the libraries' logs to it.
func newLogger(w io.Writer) *slog.Logger {
	return flags.UseLogs(slog.NewTextHandler(w, nil))
}
