package housekeeping

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry, slowestRetry = 5 * time.Millisecond, 30 * time.Second
	// quietRetries is how often a task may fail before that is logged, once. Lost races are no news.
	quietRetries = 5
	// concurrentWrites lets one controller's writes share the store's syncs.
	concurrentWrites = 16
)

// A queue holds each task once, and gives it to one worker at a time until it succeeds.
type queue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
	log *slog.Logger
	// heldUp has the tasks that wait for another try.
	heldUp *sync.Map
}

func newQueue[T comparable](h *house) queue[T] {
	q := queue[T]{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[T](firstRetry, slowestRetry)), h.log, new(sync.Map)}
	h.inventory.retries = append(h.inventory.retries, q.retry)
	return q
}

// retry tries the tasks that are held up now, and then as often as if they were new.
func (q queue[T]) retry() {
	for task := range q.heldUp.Range {
		q.Forget(task.(T))
		q.Add(task.(T))
	}
}

// workers returns a controller's work: to do tasks, so many at a time, until its context ends.
func (q queue[T]) workers(limit int, do func(context.Context, T) error) func(context.Context) {
	return func(ctx context.Context) {
		context.AfterFunc(ctx, q.ShutDown)
		var running sync.WaitGroup
		defer running.Wait()
		slots := make(chan struct{}, limit)
		for {
			slots <- struct{}{}
			task, closed := q.Get()
			if closed || ctx.Err() != nil {
				return
			}
			running.Go(func() {
				// A quota's recount waits until the context of each charged write has ended.
				ctx, end := context.WithCancel(ctx)
				defer end()
				q.finish(ctx, task, contain(func() error { return do(ctx, task) }))
				<-slots
			})
		}
	}
}

func (q queue[T]) finish(ctx context.Context, task T, err error) {
	defer q.Done(task)
	if err == nil || ctx.Err() != nil {
		q.heldUp.Delete(task)
		q.Forget(task)
		return
	}
	q.heldUp.Store(task, true)
	if q.NumRequeues(task) == quietRetries {
		q.log.Warn("housekeeping is held up, and will keep trying", "object", fmt.Sprint(task), "error", err)
	}
	q.AddRateLimited(task)
}

// contain turns a panic into an error: the object that caused it is stored, so it would stop every later start too.
func contain(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
