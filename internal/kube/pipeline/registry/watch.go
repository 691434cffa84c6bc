package registry

import (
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
	if err == nil {
		defer s.watcher.Close()
	}
	// Clients expect to hear of a revision that is gone, or yet to come, in the stream.
	if err := sink.Open(); err != nil {
		return err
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
	if errors.Is(err, cache.ErrClosed) || errors.Is(err, cache.ErrTooSlow) || c.Err() != nil {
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

func (s *stream) sendExisting(ctx context.Context, snapshot cache.Snapshot, markEnd bool) error {
	var sendErr error
	_, err := s.scan(ctx, snapshot, "", func(_ *cache.Entry, item codec.Item) bool {
		sendErr = s.sink.Send(watch.Added, func() (codec.Item, error) { return item, nil }, nil)
		return sendErr == nil
	})
	if err := errors.Join(err, sendErr); err != nil || !markEnd {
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
		mark := false
		select {
		case <-ctx.Done():
			return nil
		case <-s.watcher.Ready:
		case <-due.C:
			mark = true
			due.Reset(untilBookmark(ctx))
		}
		changes, revision, ended := s.watcher.Take()
		for _, change := range changes {
			if err := s.send(ctx, change); err != nil {
				return err
			}
		}
		if ended != nil {
			return ended
		}
		if mark {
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
	mark := k.New()
	mark.GetObjectKind().SetGroupVersionKind(k.GVK())
	mark.SetResourceVersion(strconv.FormatInt(revision, 10))
	mark.SetAnnotations(annotations)
	return s.sink.Send(watch.Bookmark, func() (codec.Item, error) { return codec.Item{Object: mark}, nil }, nil)
}
