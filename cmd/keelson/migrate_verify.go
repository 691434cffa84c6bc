package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/internal/snapshot"
)

const (
	// maxDifferencesShown keeps the report on two unrelated stores readable. All are counted.
	maxDifferencesShown = 1000
	// catchUpTimeout is how long a member may take to show that it has every acknowledged write.
	catchUpTimeout = 10 * time.Second
)

func newMigrateVerifyCommand() *cobra.Command {
	var from, to string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove that a move lost nothing",
		Long: `Compare two stores' keys, values, revisions, leases, users and roles, and name what differs. It fails if anything does.

Each side is a snapshot, the member/snap/db of a stopped etcd, or the client URLs of a running Keelson or etcd.
A running store is saved to a temporary file first. The credentials serve both sides.`,
		Example: "  keelson migrate verify --from move.db --to https://127.0.0.1:2379 --cacert ca.crt --cert client.crt --key client.key",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&from, "from", "", "the old store: a `file or URLs`")
	cmd.Flags().StringVar(&to, "to", "", "the new store: a `file or URLs`")
	client := addStoreClientFlags(cmd.Flags())
	cmd.Flags().Lookup("endpoints").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if from == "" || to == "" || cmd.Flags().Changed("endpoints") {
			return errors.New("name the stores with --from and --to, each a snapshot file or client URLs")
		}
		if from == to {
			return errors.New("--from and --to are the same, which would prove nothing: name the old store and the new one")
		}
		old, err := openSide(cmd.Context(), client, from)
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		defer func() { _ = old.Close() }() // It was only read.
		now, err := openSide(cmd.Context(), client, to)
		if err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		defer func() { _ = now.Close() }()
		return verify(cmd.Context(), old, now, cmd.OutOrStdout())
	}
	return cmd
}

func verify(ctx context.Context, from, to *snapshot.File, out io.Writer) error {
	differences := 0
	keys, err := snapshot.Compare(ctx, from, to, func(difference string) {
		if differences++; differences <= maxDifferencesShown {
			_, _ = fmt.Fprintln(out, difference) // The exit status tells, even if this can't.
		}
	})
	switch {
	case err != nil:
		return err
	case differences > 0:
		return fmt.Errorf("differences found: %d, of which %d are shown: keep the old data", differences, min(differences, maxDifferencesShown))
	}
	_, err = fmt.Fprintf(out, "Nothing differs: %d keys, and all leases, users and roles. The revisions are %d and %d.\n", keys, from.Revision(), to.Revision())
	return err
}

// openSide opens a file, or a snapshot from the first of some members that gives one.
func openSide(ctx context.Context, flags *storeClient, side string) (*snapshot.File, error) {
	endpoints := strings.Split(side, ",")
	_, port, _ := net.SplitHostPort(endpoints[0])
	_, notAddress := strconv.ParseUint(port, 10, 16) // The name of a missing file may have a time in it.
	if _, err := os.Stat(side); err == nil || notAddress != nil && !strings.Contains(side, "://") {
		return snapshot.Open(side, snapshot.Options{AdmitBare: true})
	}
	cfg, err := flags.config(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := flags.limit(ctx)
	defer cancel()
	folder, err := os.MkdirTemp("", "keelson-verify-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }() // The open file outlasts its name.
	path := filepath.Join(folder, "snapshot.db")
	var failures []error
	for _, endpoint := range endpoints {
		cfg.Endpoints = []string{endpoint}
		err := saveCurrent(ctx, *cfg, path)
		if err == nil {
			return snapshot.Open(path, snapshot.Options{})
		}
		failures = append(failures, fmt.Errorf("%s gave no snapshot: %w", endpoint, err))
	}
	return nil, errors.Join(failures...)
}

// saveCurrent saves a snapshot that has every write which any member has acknowledged.
func saveCurrent(ctx context.Context, cfg clientv3.Config, path string) error {
	client, err := clientv3.New(cfg)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	// A snapshot is whatever the member has applied. A linearizable read makes one that lags catch up.
	reading, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if _, err := client.Get(reading, "health", clientv3.WithCountOnly()); err != nil {
		return err
	}
	_, err = snapshot.Save(ctx, pb.NewMaintenanceClient(client.ActiveConnection()), path, nil)
	return err
}
