package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/health"
)

// momentSeparator joins an archive's folder and a revision into the path of a copy.
const momentSeparator = "@"

// Follow keeps an archive of a store, until it is stopped.
type Follow struct {
	From    Store         `json:"from"`
	To      Storage       `json:"to"`
	Archive string        `json:"archive"`
	Keep    time.Duration `json:"keep"`
	// Listen is where /metrics is served, and /readyz, which fails while the archive lags.
	Listen string `json:"listen"`
}

func (f Follow) run(ctx context.Context) error {
	to, err := f.To.open()
	if err != nil {
		return err
	}
	// The folder is this cluster's alone, so whatever data an EtcdRestore brings belongs in it.
	follower := &archive.Follower{Archive: archive.New(f.Archive, to, f.Archive), Connect: f.connect, Keep: f.Keep, Adopt: true, Logger: slog.Default()}
	paths := http.NewServeMux()
	paths.Handle("/metrics", promhttp.HandlerFor(follower.Metrics(), promhttp.HandlerOpts{}))
	paths.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if lag, failure := follower.Lag(); lag > health.MaxArchiveLag || failure != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: f.Listen, Handler: paths, ReadTimeout: time.Minute}
	go func() { _ = server.ListenAndServe() }() // If it fails, the Pod stays unready.
	return errors.Join(follower.Run(ctx), server.Close())
}

// connect reads the certificates anew each time, since they are renewed.
func (f Follow) connect(ctx context.Context) (_ archive.Source, err error) {
	cfg := clientv3.Config{Endpoints: f.From.Endpoints, DialTimeout: answerTimeout, DialKeepAliveTime: pingAfter, DialKeepAliveTimeout: answerTimeout, Logger: zap.NewNop()}
	if f.From.TLSDir != "" {
		if cfg.TLS, err = f.From.clientTLS(); err != nil {
			return nil, err
		}
	}
	return archive.Remote(cfg)(ctx)
}

// copyMoment takes the moment that is named, or else the better of the archive's newest and the newest backup.
func (s Source) copyMoment(ctx context.Context, file string) (Result, error) {
	at := s.At
	if s.Path != "" {
		at = strings.TrimPrefix(s.Path, s.Archive+momentSeparator)
	}
	moment, err := s.export(ctx, at, file)
	if at != "" || err != nil && !isEvidence(err) {
		return moment, err
	}
	switch backup, backupErr := s.copyBackup(ctx, file+".backup"); {
	case backupErr != nil && (err != nil || !isEvidence(backupErr)):
		return backup, backupErr
	case backupErr == nil && (err != nil || backup.Revision > moment.Revision):
		return backup, os.Rename(file+".backup", file)
	}
	return moment, nil
}

func (s Source) export(ctx context.Context, at, file string) (Result, error) {
	from, err := s.Storage.open()
	if err != nil {
		return Result{}, err
	}
	var moment archive.Moment
	err = durable.Replace(file, func(to *os.File) (err error) {
		a := archive.New(s.Archive, from, s.Archive)
		if at == "" {
			moment, err = a.ExportNewestSound(ctx, to)
			return err
		}
		when, err := archive.ParseWhen(at, time.Now().UTC())
		if err == nil {
			moment, err = a.Export(ctx, when, to)
		}
		return err
	})
	return Result{Revision: moment.Revision, Path: fmt.Sprint(s.Archive, momentSeparator, moment.Revision)}, err
}
