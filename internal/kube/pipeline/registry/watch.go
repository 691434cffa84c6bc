package registry

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

const (
	bookmarkEvery = time.Minute
	// lastBookmarkLead is how long before a watch times out it gets a bookmark to resume from.
	lastBookmarkLead = 2 * time.Second
)

// A WatchQuery says what to watch, and from when.
type WatchQuery struct {
	Query
	Bookmarks bool
	// InitialEvents, if set, overrides whether the watch begins with the objects that exist.
	InitialEvents *bool
}

// A Sink takes a watch's events to a client.
type Sink interface {
	// Open is called once the watch is accepted, before any event.
	Open() error
	// Send takes one event. Where change isn't nil, other watchers get the same event and can share its encoding.
	Send(what watch.EventType, item func() (codec.Item, error), change *cache.Event) error
	Flush() error
}

type stream struct {
	*picker
	sink    Sink
	watcher *cache.Watcher
}

// Watch sends changes until the call's context ends. An error after the sink's Open belongs in the stream.
func (e *Endpoint) Watch(c *Call, query WatchQuery, sink Sink) error {
	picker, err := e.newPicker(c, query.Selector)
	if err != nil {
		return err
	}
	after, err := parseVersion(query.ResourceVersion)
	if err != nil {
		return err
	}
	initial := after == 0
	if query.InitialEvents != nil {
		initial = *query.InitialEvents
	}
	s := &stream{picker: picker, sink: sink}
	snapshot, err := s.start(c, query.ResourceVersion, after, initial)
	if errors.Is(err, cache.ErrClosed) {
		return err
	}
	defer func() {
		if s.watcher != nil {
			s.watcher.Close()
		}
	}()
	// Clients expect to hear of a revision that is gone, or yet to come, in the stream.
	if err := sink.Open(); err != nil {
		return err
	}
	if errors.Is(err, cache.ErrNotKept) {
		err = s.replay(c, after)
	}
	if err == nil && initial {
		err = s.sendExisting(c, snapshot, query.Bookmarks && query.InitialEvents != nil)
	}
	if err == nil {
		err = s.follow(c, query.Bookmarks)
	}
	if expired, ok := errors.AsType[*cache.ExpiredError](err); ok {
		return apierrors.NewResourceExpired(expired.Error())
	}
	if errors.Is(err, cache.ErrClosed) || errors.Is(err, cache.ErrTooSlow) || errors.Is(err, cache.ErrInterrupted) || c.Err() != nil {
		return nil // The client watches again from the last event that it got.
	}
	return err
}

func (s *stream) start(ctx context.Context, resourceVersion string, after int64, initial bool) (snapshot cache.Snapshot, err error) {
	resumes := after > 0 && !initial
	if resumes {
		resourceVersion = anyVersion // A revision that is yet to come is simply waited for.
	}
	objects, err := s.endpoint.freshCollection(ctx, resourceVersion)
	switch {
	case err != nil:
	case resumes:
		s.watcher, err = objects.Watch(s.topic(), after)
	default:
		snapshot, s.watcher, err = objects.WatchNow(s.indexedTopic(ctx, objects))
	}
	return snapshot, err
}

// replay sends the changes that only the store still has, and starts the watcher where those end.
// It doesn't flush, so that the watch keeps its seats for this as it does for initial events.
func (s *stream) replay(ctx context.Context, after int64) error {
	objects, err := s.endpoint.served.collection(ctx)
	if err != nil {
		return err
	}
	for {
		after, err = objects.Replay(ctx, cmp.Or(s.only, s.scope), after, func(changes []*cache.Event) error {
			return s.sendAll(ctx, changes)
		})
		if err != nil {
			return err
		}
		// Newer changes may have pushed more out of memory meanwhile.
		if s.watcher, err = objects.Watch(s.topic(), after); !errors.Is(err, cache.ErrNotKept) {
			return err
		}
	}
}

func (s *stream) sendExisting(ctx context.Context, snapshot cache.Snapshot, markEnd bool) error {
	_, err := s.scan(ctx, snapshot, "", 0, func(_ *cache.Entry, item codec.Item) error {
		return s.sink.Send(watch.Added, func() (codec.Item, error) { return item, nil }, nil)
	})
	if err != nil || !markEnd {
		return err
	}
	return s.bookmark(snapshot.Revision, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

func (s *stream) follow(ctx context.Context, bookmarks bool) error {
	due := time.NewTimer(untilBookmark(ctx))
	defer due.Stop()
	if !bookmarks {
		due.Stop()
	}
	for {
		if err := s.sink.Flush(); err != nil {
			return err
		}
		bookmarkDue := false
		select {
		case <-ctx.Done():
			return nil
		case <-s.watcher.Ready:
		case <-due.C:
			bookmarkDue = true
			due.Reset(untilBookmark(ctx))
		}
		changes, revision, ended := s.watcher.Take()
		if err := cmp.Or(s.sendAll(ctx, changes), ended); err != nil {
			return err
		}
		if bookmarkDue {
			if err := s.bookmark(revision, nil); err != nil {
				return err
			}
		}
	}
}

func untilBookmark(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		if last := time.Until(deadline) - lastBookmarkLead; last > 0 {
			return min(last, bookmarkEvery)
		}
	}
	return bookmarkEvery
}

func (s *stream) sendAll(ctx context.Context, changes []*cache.Event) error {
	for _, change := range changes {
		if err := s.send(ctx, change); err != nil {
			return err
		}
	}
	return nil
}

// send words a change as the watcher sees it: an object that enters or leaves its selection is added or deleted.
func (s *stream) send(ctx context.Context, change *cache.Event) error {
	was, err := s.picks(ctx, change.Old)
	if err != nil {
		return err
	}
	is, err := s.picks(ctx, change.New)
	if err != nil {
		return err
	}
	current := func() (codec.Item, error) { return s.endpoint.item(ctx, change.New) }
	switch {
	case was && is:
		return s.sink.Send(watch.Modified, current, change)
	case is:
		return s.sink.Send(watch.Added, current, change)
	case was:
		return s.sink.Send(watch.Deleted, func() (codec.Item, error) { return s.endpoint.item(ctx, change.Last()) }, change)
	}
	return nil
}

func (s *stream) bookmark(revision int64, annotations map[string]string) error {
	k := s.endpoint.Kind
	bookmark := k.New()
	bookmark.GetObjectKind().SetGroupVersionKind(k.GVK())
	bookmark.SetResourceVersion(strconv.FormatInt(revision, 10))
	bookmark.SetAnnotations(annotations)
	return s.sink.Send(watch.Bookmark, func() (codec.Item, error) { return codec.Item{Object: bookmark}, nil }, nil)
}
