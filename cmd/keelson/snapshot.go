package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/term"

	"github.com/keelson/keelson/internal/snapshot"
)

func newSnapshotCommand() *cobra.Command {
	return newSnapshotGroup(newSaveCommand(), newRestoreCommand(snapshot.DefaultBump), newSnapshotStatusCommand())
}

// newEtcdutlCommand differs from keelson's own in that a restore keeps revisions, as etcdutl's does.
func newEtcdutlCommand() *cobra.Command {
	root := &cobra.Command{Short: "Keelson, standing in for etcdutl", Example: "  etcdutl snapshot status nightly.db"}
	root.PersistentFlags().Duration("timeout", 0, "has no effect: a file that is in use is refused at once")
	root.AddCommand(newSnapshotGroup(newRestoreCommand(0), newSnapshotStatusCommand()), &cobra.Command{
		Use: "version", Short: "Print the release of etcdutl that Keelson stands in for", Example: "  etcdutl version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), "etcdutl version: 3.7.4\nAPI version: 3.7")
		},
	})
	return root
}

func newSnapshotGroup(commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:     "snapshot",
		Short:   "Back a store up and restore it, in etcd's file format",
		Example: "  keelson snapshot status nightly.db",
		Args:    cobra.NoArgs, // With RunE, makes a mistyped command an error.
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

func newSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Save a snapshot of a plane, or of a member of Keelson or etcd",
		Long: `Save a snapshot of a running plane (--kubeconfig), of a running member of Keelson or etcd (--endpoints),
or of a stopped plane or member (--data-dir). FILE is replaced only by a whole snapshot.

Each of etcdctl's flags can also be given as a variable, such as ETCDCTL_ENDPOINTS.`,
		Example: "  keelson snapshot save nightly.db --kubeconfig .keelson/kubeconfig\n" +
			"  keelson snapshot save nightly.db --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert client.crt --key client.key",
		Args: oneFile,
	}
	client := addStoreClientFlags(cmd.Flags())
	kubeconfig := cmd.Flags().String("kubeconfig", "", "`file` of an administrator of a plane that keelson up runs")
	dir := cmd.Flags().String("data-dir", "", "`directory` of a stopped plane or member")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "data-dir", "endpoints")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var source, version string
		switch ctx := cmd.Context(); {
		case cmd.Flags().Changed("kubeconfig"):
			source, err = "the plane", savePlane(ctx, client, *kubeconfig, args[0], cmd.ErrOrStderr())
		case cmd.Flags().Changed("data-dir"):
			source, err = *dir, saveStopped(ctx, *dir, args[0])
		default:
			version, err = save(ctx, client, args[0], cmd.ErrOrStderr())
			source = fmt.Sprint(client.spec.Endpoints)
		}
		if err != nil {
			return fmt.Errorf("no snapshot was saved from %s: %w", source, err)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Snapshot saved at %s\n", args[0])
		if err == nil && version != "" {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Server version %s\n", version)
		}
		return err
	}
	return cmd
}

func save(ctx context.Context, flags *storeClient, path string, stderr io.Writer) (version string, err error) {
	cfg, err := flags.config(ctx)
	if err != nil {
		return "", err
	}
	if len(cfg.Endpoints) != 1 {
		return "", fmt.Errorf("a snapshot comes from one member, and --endpoints names %d", len(cfg.Endpoints))
	}
	ctx, cancel := flags.limit(ctx)
	defer cancel()
	client, err := clientv3.New(*cfg)
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	progress, finish := showProgress(stderr)
	defer finish()
	return snapshot.Save(ctx, pb.NewMaintenanceClient(client.ActiveConnection()), path, progress)
}

// showProgress draws a bar if w is a terminal.
func showProgress(w io.Writer) (progress snapshot.Progress, finish func()) {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return nil, func() {}
	}
	var bar *progressbar.ProgressBar
	finish = func() {
		if bar != nil && !bar.IsFinished() {
			_ = bar.Exit() // A terminal that has gone is no reason to fail.
		}
		bar = nil
	}
	return func(done, total int64) {
		if bar == nil || done < bar.State().CurrentNum { // A new pass has begun.
			finish()
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionOnCompletion(func() { _, _ = fmt.Fprintln(w) }))
		}
		_ = bar.Set64(min(done, bar.GetMax64()))
	}, finish
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one file, as in: %s backup.db", cmd.CommandPath())
	}
	return nil
}
