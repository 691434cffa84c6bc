package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/health"
)

const whenHelp = "a revision, a `time` such as 14:02 or 2027-01-02T14:02:00Z, or an age such as 10m"

// A whenFlag is --at.
type whenFlag struct {
	archive.When
	text string
}

func addWhenFlag(set *pflag.FlagSet, byDefault string) *whenFlag {
	w := &whenFlag{}
	set.Var(w, "at", "the moment of an archive: "+whenHelp+" (default "+byDefault+")")
	return w
}

func (w *whenFlag) String() string { return w.text }
func (w *whenFlag) Type() string   { return "string" }
func (w *whenFlag) given() bool    { return w.text != "" }

func (w *whenFlag) Set(text string) (err error) {
	w.text = text
	w.When, err = archive.ParseWhen(text, time.Now())
	return err
}

func newArchiveCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "archive",
		Short: "Keep every change of a store, so that any moment can be brought back",
		Long: `An archive is a folder or s3://BUCKET/PREFIX with snapshots of a store and the changes between them.
S3 is reached as AWS's variables say, such as AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_CA_BUNDLE.`,
		Example: "  keelson archive follow s3://backups/prod --endpoints 127.0.0.1:2379",
		Args:    cobra.NoArgs, // With RunE, makes a mistyped command an error.
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(newFollowCommand(), newArchiveStatusCommand(), newExportCommand())
	return group
}

func oneArchive(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one archive, as in: %s s3://backups/prod", cmd.CommandPath())
	}
	return nil
}

// openArchive shows the progress of long reads on a terminal.
func openArchive(cmd *cobra.Command, location string) (a *archive.Archive, finish func(), err error) {
	if a, err = archive.Open(location); err != nil {
		return nil, nil, err
	}
	a.Progress, finish = showProgress(cmd.ErrOrStderr())
	return a, finish, nil
}

func checkKeep(keep time.Duration) error {
	if keep < 0 {
		return errors.New("--keep can't be negative: 0 keeps everything")
	}
	return nil
}

func newFollowCommand() *cobra.Command {
	var follower archive.Follower
	var metrics string
	cmd := &cobra.Command{
		Use:   "follow ARCHIVE",
		Short: "Write a running Keelson's or etcd's changes to an archive",
		Long: `Write every change of a running Keelson or etcd to an archive, until Ctrl-C. It resumes by itself after any failure.

Each of etcdctl's flags can also be given as a variable, such as ETCDCTL_ENDPOINTS.`,
		Example: "  keelson archive follow /var/backups/etcd --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert client.crt --key client.key",
		Args:    oneArchive,
	}
	client := addStoreClientFlags(cmd.Flags())
	cmd.Flags().DurationVar(&follower.Keep, "keep", archive.DefaultKeep, "how far back moments stay restorable; 0 keeps all")
	cmd.Flags().BoolVar(&follower.Adopt, "adopt", false, "take a store that has nothing in common with the archive for a new timeline")
	cmd.Flags().StringVar(&metrics, "listen-metrics", "", "`host:port` at which to serve /metrics")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := client.config(cmd.Context())
		if err = errors.Join(err, checkKeep(follower.Keep)); err != nil {
			return err
		}
		if follower.Archive, err = archive.Open(args[0]); err != nil {
			return err
		}
		follower.Connect, follower.Logger = archive.Remote(*cfg), newLogger(cmd.ErrOrStderr())
		if metrics != "" {
			listener, err := net.Listen("tcp", metrics)
			if err != nil {
				return fmt.Errorf("--listen-metrics: %w", err)
			}
			server := &http.Server{Handler: promhttp.HandlerFor(follower.Metrics(), promhttp.HandlerOpts{}), ReadTimeout: time.Minute}
			go func() { _ = server.Serve(listener) }() // It ends with Close.
			defer func() { _ = server.Close() }()
		}
		err = follower.Run(cmd.Context())
		if errors.Is(err, archive.ErrStranger) {
			return fmt.Errorf("%w, or add --adopt if it has taken that cluster's place", err)
		}
		return err
	}
	return cmd
}

func newArchiveStatusCommand() *cobra.Command {
	var verify bool
	var output string
	cmd := &cobra.Command{
		Use:     "status ARCHIVE",
		Short:   "Show which moments an archive can bring back",
		Long:    "Show which moments an archive can bring back, and its gaps. The exit status is 1 if a piece is missing or damaged.",
		Example: "  keelson archive status s3://backups/prod --verify",
		Args:    oneArchive,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("--output is %q: give table or json", output)
			}
			a, finish, err := openArchive(cmd, args[0])
			if err != nil {
				return err
			}
			var status archive.Status
			err = a.Read(cmd.Context(), func(c *archive.Catalog) (err error) {
				status, err = c.Status(cmd.Context(), verify)
				return err
			})
			if finish(); err != nil {
				return err
			}
			if output == "json" {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(status)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), describeArchive(status, verify))
			}
			if err == nil && len(status.Problems) > 0 {
				return errors.New("the archive is not whole")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "read every byte, and check it against its checksum")
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return cmd
}

func describeArchive(status archive.Status, verified bool) (text string) {
	between := func(s archive.Stretch) string {
		return fmt.Sprintf("from %s (revision %d) to %s (revision %d)", archive.FormatTime(s.From), s.FromRevision, archive.FormatTime(s.To), s.ToRevision)
	}
	for _, problem := range status.Problems {
		text += "Problem: " + problem + "\n"
	}
	for _, span := range status.Spans {
		if span.After != "" {
			text += "Then " + span.After + "\n"
		}
		text += "Restorable " + between(span.Stretch) + "\n"
		for _, untimed := range span.Untimed {
			text += "  Only by revision " + between(untimed) + "\n"
		}
	}
	if n := len(status.Spans); n > 0 && time.Since(status.Spans[n-1].To) > health.MaxArchiveLag {
		text += fmt.Sprintf("The newest moment is %s old: the follower lags, or isn't running\n", time.Since(status.Spans[n-1].To).Round(time.Second))
	}
	text += fmt.Sprintf("%d files, %s", status.Pieces, humanize.IBytes(uint64(status.Bytes)))
	if verified {
		text += ", every byte read"
	}
	return text + "\n"
}

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export ARCHIVE FILE",
		Short:   "Write a moment of an archive as a snapshot for etcd or Keelson",
		Example: "  keelson archive export s3://backups/prod before.db --at 14:02",
		Args:    cobra.ExactArgs(2),
	}
	when := addWhenFlag(cmd.Flags(), "the newest")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, finish, err := openArchive(cmd, args[0])
		if err != nil {
			return err
		}
		moment, err := export(cmd.Context(), a, when.When, args[1])
		if finish(); err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved the moment %s at %s\n", moment, args[1])
		}
		return err
	}
	return cmd
}

func export(ctx context.Context, a *archive.Archive, when archive.When, path string) (moment archive.Moment, err error) {
	err = durable.Replace(path, func(file *os.File) error {
		moment, err = a.Export(ctx, when, file)
		return err
	})
	return moment, err
}
