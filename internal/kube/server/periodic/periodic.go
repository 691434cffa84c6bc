// Package periodic repeats the jobs by which a server keeps its own records fresh.
//   - A job that fails is logged once and tried again. It never stops the server.
package periodic

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	roundTimeout = 10 * time.Second
	retryAfter   = roundTimeout / 4
)

// A Job is work that is done again and again.
type Job struct {
	// What completes the sentence "could not".
	What  string
	Do    func(context.Context) error
	Every time.Duration
	// Sooner asks for a round before its time.
	Sooner <-chan struct{}
}

// Start returns once each job has been tried. stop ends the jobs and waits for them.
func Start(ctx context.Context, logger *slog.Logger, jobs ...Job) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tried, stopped sync.WaitGroup
	tried.Add(len(jobs))
	for _, job := range jobs {
		stopped.Go(func() { job.repeat(ctx, logger, sync.OnceFunc(tried.Done)) })
	}
	tried.Wait()
	return func() {
		cancel()
		stopped.Wait()
	}
}

func (job Job) repeat(ctx context.Context, logger *slog.Logger, tried func()) {
	for failing := false; ; {
		round, cancel := context.WithTimeout(ctx, roundTimeout)
		began, err := time.Now(), job.Do(round)
		cancel()
		tried()
		wait := job.Every
		if err != nil {
			wait = retryAfter
			if !failing && ctx.Err() == nil {
				logger.Warn("could not "+job.What+"; trying until it works", "error", err)
			}
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-job.Sooner:
		case <-time.After(wait - time.Since(began)):
		}
	}
}
