package rest

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/socket"
)

const (
	defaultMinWatchTime = 30 * time.Minute
	maxWatchTime        = 365 * 24 * time.Hour
	// minWatchOpening is what a watch with a negative timeout gets: time to begin its answer, and then it ends.
	minWatchOpening = 100 * time.Millisecond
	// lastWriteGrace is how long a watch that is over waits for a client that doesn't read.
	lastWriteGrace = time.Second
	// frameLengthSize is the size of the number before each protobuf event.
	frameLengthSize = 4
)

// A watchStream writes a watch's events to its HTTP response, or to the WebSocket that it became.
type watchStream struct {
	*exchange
	control *http.ResponseController
	socket  *socket.Conn
	cancel  context.CancelFunc
	// seat is held, and charged, until the initial events have been sent.
	seat *flowcontrol.Seat
	// variant names the encoding among those that watchers share.
	variant string
	buf     *[]byte // nil while there is nothing to send
	opened  bool
	sent    bool
}

func (x *exchange) watch() error {
	options, query, err := x.listOptions()
	if err != nil {
		return err
	}
	include, err := x.includeObject()
	if err != nil && x.wants.as.Kind == asTable {
		return err
	}
	timeout := x.minWatchTime + rand.N(x.minWatchTime)
	if seconds := options.TimeoutSeconds; seconds != nil && *seconds != 0 {
		timeout = max(time.Duration(min(max(*seconds, 0), int64(maxWatchTime/time.Second)))*time.Second, minWatchOpening)
	}
	if err := checkUpgrade(x.req); err != nil {
		return err
	}
	var cancel context.CancelFunc
	x.call.Context, cancel = context.WithTimeout(x.call.Context, timeout)
	defer cancel()

	s := &watchStream{
		exchange: x, cancel: cancel, control: http.NewResponseController(x.w), seat: flowcontrol.SeatOf(x.call),
		variant: x.endpoint.Kind.APIVersion() + " " + string(x.wants.format) + " " + x.wants.as.String() + " " + string(include),
	}
	defer s.unblockWhenOver()()
	err = x.endpoint.Watch(x.call, registry.WatchQuery{Query: query, Bookmarks: options.AllowWatchBookmarks, InitialEvents: options.SendInitialEvents}, s)
	if cause, ok := context.Cause(x.call.Context).(*apierrors.StatusError); ok { // Whoever ended the watch has a message for its client.
		err = cause
	}
	if !s.opened {
		return err
	}
	if err != nil && (s.socket != nil || !websocket.IsWebSocketUpgrade(x.req)) { // A refused upgrade has had its answer.
		_ = s.Send(watch.Error, func() (codec.Item, error) { return codec.Item{Object: statusOf(err)}, nil }, nil)
	}
	_ = s.Flush() // The client may have gone, and there is no one else to tell.
	if s.socket != nil {
		s.socket.End()
	}
	return nil
}

// unblockWhenOver ends a write that is stuck on a client that doesn't read, once the watch is over.
func (s *watchStream) unblockWhenOver() (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(s.call.Context, func() {
		defer close(done)
		_ = s.control.SetWriteDeadline(time.Now().Add(lastWriteGrace))
	})
	return func() {
		if !cancel() {
			<-done // The response is ours only until the handler returns.
		}
	}
}

func (s *watchStream) Open() error {
	s.opened = true
	if websocket.IsWebSocketUpgrade(s.req) {
		return s.openSocket()
	}
	contentType := string(s.wants.format)
	if s.wants.format == codec.Protobuf {
		contentType += ";stream=watch"
	}
	s.w.Header().Set("Content-Type", contentType)
	s.w.WriteHeader(http.StatusOK)
	return s.control.Flush()
}

func (s *watchStream) Send(what watch.EventType, item func() (codec.Item, error), change *cache.Event) (err error) {
	encode := func() ([]byte, error) { return s.frame(what, item) }
	var frame []byte
	if change == nil || s.wants.as.Kind == asTable && !s.sent { // Only a watch's first table has the headers.
		frame, err = encode()
	} else {
		frame, err = change.Shared(string(what), s.variant, encode)
	}
	if err != nil {
		return err
	}
	s.seat.Charge(len(frame))
	if s.socket != nil {
		return s.sendMessage(frame)
	}
	if s.buf == nil {
		s.buf = borrow()
	}
	if *s.buf = append(*s.buf, frame...); len(*s.buf) >= chunkSize {
		return s.flush()
	}
	return nil
}

// Flush is first called after the initial events.
func (s *watchStream) Flush() error {
	err := s.flush()
	s.seat.Leave()
	s.seat = nil
	return err
}

func (s *watchStream) flush() error {
	if s.buf == nil {
		return nil
	}
	_, err := s.w.Write(*s.buf)
	giveBack(s.buf)
	if s.buf = nil; err != nil {
		return err
	}
	return s.control.Flush()
}

// frame encodes one event: a line of JSON, or a metav1.WatchEvent after its length.
func (s *watchStream) frame(what watch.EventType, get func() (codec.Item, error)) ([]byte, error) {
	item, err := get()
	if err == nil && what != watch.Error {
		item, err = s.shape(item, !s.sent)
		s.sent = true
	}
	if err != nil {
		return nil, err
	}
	room := borrow()
	defer giveBack(room)
	if s.wants.format == codec.JSON {
		*room, err = item.Append(*room, codec.JSON)
		return slices.Concat([]byte(`{"type":"`+what+`","object":`), *room, []byte("}\n")), err
	}
	*room, err = item.AppendDocument(*room, codec.Protobuf)
	document := *room
	size := codec.FieldSize(len(what)) + codec.FieldSize(codec.FieldSize(len(document)))
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, frameLengthSize+size), uint32(size))
	frame = append(codec.AppendFieldHead(frame, 1, len(what)), what...)
	frame = codec.AppendFieldHead(codec.AppendFieldHead(frame, 2, codec.FieldSize(len(document))), 1, len(document))
	return append(frame, document...), err
}
