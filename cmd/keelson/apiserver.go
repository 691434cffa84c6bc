package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/health/probe"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/simulate"
	"github.com/keelson/keelson/internal/wake"
)

func newAPIServerCommand() *cobra.Command {
	table := flags.New()
	var controllers housekeeping.Selection
	var simulation simulate.Config
	cmd := &cobra.Command{
		Use:   "apiserver",
		Short: "Run the API server over a Keelson store or etcd",
		Long: `Run the API server in place of kube-apiserver, whose flags it takes.

The flags below are honoured. Each of the others is logged as having no effect, or refused with the reason.`,
		Example: `  keelson apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --client-ca-file=ca.crt \
    --authorization-mode=Node,RBAC --service-account-issuer=https://kubernetes.default.svc \
    --service-account-signing-key-file=sa.key --service-account-key-file=sa.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if answered, err := table.AnswerVersion(cmd.OutOrStdout()); answered {
				return err
			}
			if err := readVariables(cmd, &controllers, &simulation); err != nil {
				return err
			}
			cfg := server.Config{Logger: newLogger(cmd.ErrOrStderr())}
			stop, err := table.Configure(cmd.Context(), &cfg)
			if err == nil {
				defer stop()
				cfg.Insight.StoreReport = remoteStoreReport(cmd.Context(), cmd.Flags())
				cfg.Housekeeping = housekeeping.Config{Controllers: controllers, RootCA: wake.NewChanging(rootCA(cmd, cfg.Certificate))}
				simulation.Attach(&cfg)
				err = server.Run(cmd.Context(), cfg, func() {
					cfg.Logger.Info("the API server is ready", "address", cfg.Listener.Addr().String(), "version", server.Version(level.Served()).GitVersion)
				})
			}
			if cmd.Context().Err() != nil {
				return nil // Being stopped in mid-start is no failure.
			}
			return err
		},
	}
	addControllersFlag(cmd, &controllers)
	simulation.AddTo(cmd.Flags())
	table.AddTo(cmd.Flags())
	return cmd
}

// remoteStoreReport lets an API server tell of the store that its flags name. The files are read anew for each report.
func remoteStoreReport(ctx context.Context, flags *pflag.FlagSet) func() health.Report {
	text := func(name string) string { return flags.Lookup(name).Value.String() }
	endpoints, _ := flags.GetStringSlice("etcd-servers") // It is one.
	return func() (report health.Report) {
		secure, err := configfile.ClientFiles{CA: text("etcd-cafile"), Cert: text("etcd-certfile"), Key: text("etcd-keyfile")}.TLS(nil)
		if err == nil {
			report, err = probe.Store(ctx, clientv3.Config{Endpoints: endpoints, TLS: secure, Logger: zap.NewNop()})
		}
		if err != nil {
			report.StoreError = err.Error()
		}
		for i := range report.Members {
			report.Members[i].AutoCompacts = report.Members[i].AutoCompacts || text("etcd-compaction-interval") != "0s"
		}
		return report
	}
}
