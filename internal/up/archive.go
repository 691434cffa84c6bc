package up

import (
	"context"
	"errors"
	"fmt"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/kube/server"
)

// follow keeps an archive until stop is called, which waits for the last changes to be in it. A failure never stops the plane.
func (p *plane) follow(cfg *server.Config) (stop func()) {
	follower := p.follower
	if follower == nil {
		return func() {}
	}
	follower.Connect, follower.Logger = archive.Local(p.member), p.logger
	ofStore := cfg.Insight.StoreReport
	cfg.Insight.StoreMetrics = append(cfg.Insight.StoreMetrics, follower.Metrics())
	cfg.Insight.StoreReport = func() health.Report {
		report := ofStore()
		lag, failure := follower.Lag()
		if report.Archive = (&health.Archive{Name: follower.Archive.Name, Lag: lag}); failure != nil {
			report.Archive.Error = failure.Error()
		}
		return report
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = follower.Run(ctx) // It has logged why it gave up, and the report says so.
	}()
	return func() {
		cancel()
		<-ended
	}
}

// openMoment is openSnapshot for an archive.
func (p *plane) openMoment(ctx context.Context, location string, when archive.When) error {
	a, err := archive.Open(location)
	if err != nil {
		return err
	}
	var moment archive.Moment
	if p.snapshot, moment, err = a.Snapshot(ctx, when); errors.Is(err, archive.ErrEmpty) {
		return fmt.Errorf("--from-snapshot: %w: name a snapshot's file, or an archive", err)
	} else if err == nil {
		p.logger.Info("copying a moment of the archive", "time", archive.FormatTime(moment.Time), "revision", moment.Revision)
	}
	return err
}
