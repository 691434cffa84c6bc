package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/up"
)

func newUpCommand() *cobra.Command {
	cfg := up.Config{Policy: flags.Policy()}
	controllers := housekeeping.All()
	var stopWithStdin bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a whole control plane in one process",
		Long: `Run a store, an API server and the housekeeping controllers in one process, until Ctrl-C.

The first start makes the data directory, a certificate authority and an administrator's kubeconfig.`,
		Example: `  keelson up &
  kubectl --kubeconfig .keelson/kubeconfig get namespaces`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("from-snapshot") && cfg.Snapshot == "" {
				return errors.New("--from-snapshot is empty: name a snapshot's file")
			}
			cfg.Logger = newLogger(cmd.ErrOrStderr())
			if cmd.Flags().Changed(controllersFlag) {
				cfg.Controllers = &controllers
			}
			if stopWithStdin {
				cmd.SetContext(untilClosed(cmd.Context(), cmd.InOrStdin()))
			}
			return up.Run(cmd.Context(), cfg, func(url, kubeconfig string) {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Keelson is ready at %s. To point kubectl at it:\n\n  export KUBECONFIG=%s\n\n", url, shell.Quote(kubeconfig))
			})
		},
	}
	cmd.Flags().StringVar(&cfg.DataDir, "data-dir", ".keelson", "`directory` for the data, the keys and the kubeconfig")
	cmd.Flags().StringVar(&cfg.Listen, "listen", "127.0.0.1:6443", "`host:port` of the API server; port 0 picks a free one")
	cmd.Flags().StringVar(&cfg.Snapshot, "from-snapshot", "", "start as a private copy of a cluster's etcd snapshot `file`, by default with no controllers")
	cmd.Flags().BoolVar(&stopWithStdin, "stop-with-stdin", false, "stop when standard input closes, so as not to outlive the program that started it")
	cmd.Flags().Int64Var(&cfg.QuotaBytes, "quota-backend-bytes", 0, "quota of the store's logical `bytes`; 0 is 2 GiB, and below 0 is none")
	addControllersFlag(cmd, &controllers)
	cmd.Flags().StringSliceVar(&cfg.Names, "tls-san", nil, "more `names` or addresses by which clients reach the server, for its certificate")
	cfg.Policy.AddTo(cmd.Flags())
	return cmd
}
