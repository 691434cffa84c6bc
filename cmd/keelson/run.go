package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/child"
	"github.com/keelson/keelson/internal/up"
)

// maxLogShown is how much of the end of a plane's log a failed command is shown.
const maxLogShown = 64 << 10

func newRunCommand() *cobra.Command {
	plane := newPlaneFlags()
	var save string
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENTS]",
		Short: "Run a command against a temporary control plane",
		Long: `Start a temporary control plane, run a command with KUBECONFIG set, and remove the plane.

The command gets the signals, and its exit status is passed on. If it fails, the requests that the plane
refused and the warning Events are printed.`,
		Example: `  keelson run --simulate -- helm install web ./chart --wait
  keelson run --apply config/crd/bases -- pytest`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && save == "" {
				return errors.New("name a command, as in: keelson run -- kubectl get namespaces")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if answered, err := plane.cfg.Policy.AnswerVersion(cmd.OutOrStdout()); answered {
				return err
			}
			cfg, err := plane.config(cmd)
			if err != nil {
				return err
			}
			cfg.ForTests = true
			return runWithPlane(cmd, cfg, args, save)
		},
	}
	cmd.Flags().SetInterspersed(false) // Whatever follows the command's name is the command's.
	cmd.Flags().StringVar(&save, "save", "", "keep the plane in this new `directory` if the command succeeds, for --from")
	plane.addTo(cmd, "127.0.0.1:0")
	return cmd
}

func runWithPlane(cmd *cobra.Command, cfg up.Config, command []string, save string) (err error) {
	// Neither a signal during the start nor a write to a closed pipe, as in 2>&1 | head, may end the process before it has cleaned up.
	signalled, stop := signal.NotifyContext(cmd.Context(), child.StopSignals()...)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	scratch, err := scratchFor(save)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	log, err := os.Create(filepath.Join(scratch, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // It is about to be removed.
	cfg.DataDir = filepath.Join(scratch, "data")
	if cmd.Flags().Changed("v") {
		cfg.Logger = cfg.Policy.Logger(cmd.ErrOrStderr())
	} else {
		cfg.Logger = cfg.Policy.Logger(log)
	}

	err = whileServing(signalled, cfg, func(kubeconfig string) error {
		if len(command) == 0 {
			return nil
		}
		return child.Run(command,
			"KUBECONFIG="+kubeconfig,
			"KUBECACHEDIR="+filepath.Join(scratch, "cache"), // Or kubectl would leave a folder for each port in the user's home.
			"KEELSON_WEBHOOK_CERTS="+filepath.Join(cfg.DataDir, up.WebhookCertDir))
	})
	if err != nil {
		showLog(cmd.ErrOrStderr(), log)
	} else if save != "" {
		err = os.Rename(cfg.DataDir, save)
	}
	return err
}

// scratchFor makes a temporary directory, from which a plane can be moved to save.
func scratchFor(save string) (string, error) {
	parent := ""
	if save != "" {
		if _, err := os.Lstat(save); err == nil {
			return "", fmt.Errorf("--save: %q exists: remove it, or name a new directory", save)
		}
		parent = filepath.Dir(filepath.Clean(save))
		if err := os.MkdirAll(parent, 0o755); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp(parent, ".keelson-run-")
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// whileServing calls use once the plane is ready. A signal interrupts only the start: a command that is
// told to stop may still need the plane to clean up.
func whileServing(signalled context.Context, cfg up.Config, use func(kubeconfig string) error) error {
	serving, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	outlastSignals := context.AfterFunc(signalled, stop)
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() { ended <- up.Run(serving, cfg, func(_, kubeconfig string) { ready <- kubeconfig }) }()
	var err error
	select {
	case err := <-ended:
		return errors.Join(err, context.Cause(signalled))
	case kubeconfig := <-ready:
		if err = context.Cause(signalled); outlastSignals() {
			err = use(kubeconfig)
		}
	}
	stop()
	if failure := <-ended; failure != nil {
		return fmt.Errorf("the plane failed: %w", failure)
	}
	return err
}

func showLog(to io.Writer, log *os.File) {
	if size, err := log.Seek(0, io.SeekEnd); err == nil && size > 0 {
		_, _ = fmt.Fprintln(to, "keelson: the plane's log:") // There is nowhere else to tell of a failure.
		_, _ = io.Copy(to, io.NewSectionReader(log, max(0, size-maxLogShown), maxLogShown))
	}
}
