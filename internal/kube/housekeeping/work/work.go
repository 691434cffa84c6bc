// Package work is what controllers inside the server's process stand on: a queue of tasks, and a name to write under.
//   - A task is in a queue once, and with one worker at a time.
//   - A task that fails or panics is tried again, at growing intervals.
package work

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/util/workqueue"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// FieldManager differs from kube-controller-manager's, so that each can tell what the other wrote.
	FieldManager = "keelson"
	// SlowestRetry is the longest that a task which has failed waits.
	SlowestRetry = 30 * time.Second
	firstRetry   = 5 * time.Millisecond
	// quietRetries is how often a task may fail before that is logged, once. Lost races are no news.
	quietRetries = 5
)

// ActorOf has the name of the real controller's ServiceAccount, since webhooks and policies make exceptions for that.
func ActorOf(account string) *kind.Actor {
	return &kind.Actor{Manager: FieldManager, User: &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername("kube-system", account),
		Groups: append(serviceaccount.MakeGroupNames("kube-system"), user.AllAuthenticated, user.SystemPrivilegedGroup),
	}}
}

// A Queue holds each task once, and gives it to one worker at a time until it succeeds.
type Queue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
	log *slog.Logger
	// heldUp has the tasks that wait for another try.
	heldUp *sync.Map
}

// NewQueue returns a queue that has a name in Metrics, and reports tasks which keep failing to log.
func NewQueue[T comparable](name string, log *slog.Logger) Queue[T] {
	return Queue[T]{Measured(name, workqueue.NewTypedItemExponentialFailureRateLimiter[T](firstRetry, SlowestRetry)), log, new(sync.Map)}
}

// Retry tries the tasks that are held up now, and then as often as if they were new.
func (q Queue[T]) Retry() {
	for task := range q.heldUp.Range {
		q.Forget(task.(T))
		q.Add(task.(T))
	}
}

// Workers returns a controller's work: to do tasks, so many at a time, until its context ends.
func (q Queue[T]) Workers(limit int, do func(context.Context, T) error) func(context.Context) {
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
				q.finish(ctx, task, Contain(func() error { return do(ctx, task) }))
				<-slots
			})
		}
	}
}

func (q Queue[T]) finish(ctx context.Context, task T, err error) {
	defer q.Done(task)
	if err == nil || ctx.Err() != nil {
		q.heldUp.Delete(task)
		q.Forget(task)
		return
	}
	q.heldUp.Store(task, true)
	if q.NumRequeues(task) == quietRetries {
		q.log.Warn("a controller is held up, and will keep trying", "object", fmt.Sprint(task), "error", err)
	}
	q.AddRateLimited(task)
}

// Contain turns a panic into an error: the object that caused it is stored, so it would stop every later start too.
func Contain(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

// UnlessNotFound drops the error of a write to an object that is gone.
func UnlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

var errReplaced = errors.New("another object has taken the name")

// EditIfSame changes an object by way of update, unless it is gone or another has taken its name.
func EditIfSame[T kind.Object](uid types.UID, change func(T), update func(func(T) error) (T, error)) error {
	_, err := update(func(current T) error {
		if current.GetUID() != uid {
			return errReplaced
		}
		change(current)
		return nil
	})
	if errors.Is(err, errReplaced) {
		return nil
	}
	return UnlessNotFound(err)
}
