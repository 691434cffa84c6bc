package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/up"
)

const defaultDataDir = ".keelson"

func newUpCommand() *cobra.Command {
	plane := newPlaneFlags()
	var stopWithStdin bool
	var readyFD int
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a whole control plane in one process",
		Long: `Run a store, an API server and the housekeeping controllers in one process, until Ctrl-C.

The first start makes the data directory, a certificate authority and an administrator's kubeconfig.`,
		Example: `  keelson up &
  kubectl --kubeconfig .keelson/kubeconfig get namespaces`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if answered, err := plane.cfg.Policy.AnswerVersion(cmd.OutOrStdout()); answered {
				return err
			}
			cfg, err := plane.config(cmd)
			if err = cmp.Or(err, checkKeep(cfg.Keep)); err == nil && !cmd.Flags().Changed("data-dir") {
				err = refuseChart()
			}
			if err == nil && cmd.Flags().Changed("ready-fd") {
				err = checkReadyFD(readyFD)
			}
			if err != nil {
				return err
			}
			cfg.Logger = cfg.Policy.Logger(cmd.ErrOrStderr())
			if stopWithStdin {
				cmd.SetContext(untilClosed(cmd.Context(), cmd.InOrStdin()))
			}
			return up.Run(cmd.Context(), cfg, func(url, kubeconfig string) {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Keelson is ready at %s. To point kubectl at it:\n\n  export KUBECONFIG=%s\n\n", url, shell.Quote(kubeconfig))
				if readyFD == 0 {
					return
				}
				if err := tellReady(readyFD, url, kubeconfig); err != nil {
					cfg.Logger.Warn("--ready-fd can't be written", "error", err)
				}
			})
		},
	}
	cmd.Flags().StringVar(&plane.cfg.DataDir, "data-dir", defaultDataDir, "`directory` for the data, the keys and the kubeconfig")
	cmd.Flags().StringVar(&plane.cfg.PeerAddress, "peer-address", "", "`host:port` at which the plane's other machines reach this one")
	cmd.Flags().StringVar(&plane.cfg.Invitation, "join", "", "become a machine of a running plane, with the `file` that keelson member invite wrote")
	cmd.Flags().StringVar(&plane.cfg.Archive, "archive", "", "write every change to this `folder` or s3://BUCKET/PREFIX, so that any moment can be brought back")
	cmd.Flags().DurationVar(&plane.cfg.Keep, "keep", archive.DefaultKeep, "how far back the archive's moments stay restorable; 0 keeps all")
	cmd.Flags().BoolVar(&plane.cfg.ForTests, "for-tests", false, "accept requests for faults, and log refused requests and warning Events")
	cmd.Flags().IntVar(&readyFD, "ready-fd", 0, "when ready, write the address and the kubeconfig's path to this `descriptor` as a line of JSON, and close it")
	cmd.Flags().BoolVar(&stopWithStdin, "stop-with-stdin", false, "stop when standard input closes, so as not to outlive the program that started it")
	plane.addTo(cmd, "127.0.0.1:6443")
	return cmd
}

// refuseChart keeps the default data directory out of a Helm chart, which ships every file below it.
func refuseChart() error {
	dir, err := os.Getwd()
	for below := ""; err == nil && dir != below; below, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil {
			return fmt.Errorf("%q is a Helm chart, and helm package would ship the plane's keys with it: give a --data-dir outside the chart, or use keelson run", dir)
		}
	}
	return err
}

// checkReadyFD admits only a descriptor that was inherited. Those that this process opened are closed on exec.
func checkReadyFD(fd int) error {
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd < 3 || err != nil || flags&unix.FD_CLOEXEC != 0 {
		return fmt.Errorf("--ready-fd: %d is not an open descriptor from 3 up: pass one, as in keelson up --ready-fd 3 3>FILE", fd)
	}
	return nil
}

func tellReady(fd int, url, kubeconfig string) error {
	pipe := os.NewFile(uintptr(fd), "--ready-fd")
	return errors.Join(json.NewEncoder(pipe).Encode(map[string]string{"server": url, "kubeconfig": kubeconfig}), pipe.Close())
}
