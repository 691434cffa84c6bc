package etcdapi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/store/watch"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// noWatch is the ID in a refusal, and in a progress notice for the whole stream.
	noWatch             = -1
	maxWatchesPerStream = 1 << 18
	minProgressInterval = 100 * time.Millisecond
	// A response costs more than the events in it. So a stream that has just answered a crowd of watchers lets the next events gather.
	crowd      = 16
	gatherTime = 10 * time.Millisecond
)

// Clients match on the first two texts.
var (
	errEmptyWatchRange  = errors.New("mvcc: watcher range is empty")
	errDuplicateWatchID = errors.New("mvcc: duplicate watch ID provided on the WatchStream")
	errTooManyWatches   = fmt.Errorf("a stream can have %d watches: open another", maxWatchesPerStream)
)

type watchService struct {
	pb.UnsafeWatchServer
	*Server
}

// watchStream is the watches of one stream. One goroutine serves them all, so responses need no ordering.
type watchStream struct {
	*Server
	stream   pb.Watch_WatchServer
	watchers map[int64]*watcher
	nextID   int64

	progressOwed bool             // The client has asked how far the whole stream is.
	ticks        <-chan time.Time // Nil until a watcher wants progress notices.
	gathered     <-chan time.Time // Nil unless events are left to gather.

	mu    sync.Mutex
	due   []*watcher // Those that may have something to send.
	woken wake.Signal
}

type watcher struct {
	*watch.Subscription
	id, start                int64
	fragments, wantsProgress bool
	busy                     bool // It has had events since the last tick.
	due                      bool // Guarded by the stream's mu.
}

func (s watchService) Watch(stream pb.Watch_WatchServer) (err error) {
	ws := &watchStream{Server: s.Server, stream: stream, watchers: map[int64]*watcher{}, woken: wake.New()}
	defer func() {
		for _, w := range ws.watchers {
			w.Close()
		}
	}()
	ctx := stream.Context()
	requests, ended := receive(stream)
	for err == nil {
		woken := ws.woken
		if ws.gathered != nil {
			woken = nil
		}
		select {
		case r := <-requests:
			err = ws.handle(r)
		case <-woken:
			err = ws.deliver()
		case <-ws.gathered:
			ws.gathered = nil
		case <-ws.ticks:
			ws.tick()
		case err = <-ended: // A client that has finished sending still gets its events.
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (ws *watchStream) handle(r *pb.WatchRequest) error {
	switch {
	case r.GetCreateRequest() != nil:
		resp := &pb.WatchResponse{Header: ws.member.Header(), Created: true}
		if w, err := ws.create(r.GetCreateRequest()); err != nil {
			resp.WatchId, resp.Canceled, resp.CancelReason = noWatch, true, err.Error()
		} else {
			resp.WatchId, resp.Header.Revision = w.id, w.Created()
		}
		return ws.stream.Send(resp)
	case r.GetCancelRequest() != nil:
		if w := ws.watchers[r.GetCancelRequest().WatchId]; w != nil {
			w.Close()
			delete(ws.watchers, w.id)
			return ws.stream.Send(&pb.WatchResponse{Header: ws.member.Header(), WatchId: w.id, Canceled: true})
		}
	case r.GetProgressRequest() != nil:
		ws.progressOwed = true
		return ws.deliver()
	}
	return nil
}

func (ws *watchStream) create(r *pb.WatchCreateRequest) (*watcher, error) {
	if len(r.Key) == 0 {
		r.Key = []byte{0}
	}
	if r.StartRevision < 0 {
		return nil, rpctypes.ErrCompacted
	}
	if err := ws.mayWatch(ws.stream.Context(), r.Key, r.RangeEnd); err != nil {
		return nil, err
	}
	w := &watcher{id: r.WatchId, start: r.StartRevision, fragments: r.Fragment, wantsProgress: r.ProgressNotify}
	switch {
	case ws.member.Suspected(): // Its history may be wrong. Open watches get nothing new, since writes have stopped.
		return nil, rpctypes.ErrCorrupt
	case len(r.RangeEnd) > 0 && string(r.RangeEnd) != "\x00" && bytes.Compare(r.Key, r.RangeEnd) >= 0:
		return nil, errEmptyWatchRange
	case len(ws.watchers) >= maxWatchesPerStream:
		return nil, errTooManyWatches
	case w.id == 0:
		for ws.watchers[ws.nextID] != nil {
			ws.nextID++
		}
		w.id = ws.nextID
		ws.nextID++
	case ws.watchers[w.id] != nil:
		return nil, errDuplicateWatchID
	}
	w.Subscription = ws.member.Watch(watch.Options{
		Key: r.Key, End: r.RangeEnd, Start: r.StartRevision, PrevKV: r.PrevKv,
		NoPut:    slices.Contains(r.Filters, pb.WatchCreateRequest_NOPUT),
		NoDelete: slices.Contains(r.Filters, pb.WatchCreateRequest_NODELETE),
		Notify:   func() { ws.markDue(w) },
	})
	ws.watchers[w.id] = w
	if r.ProgressNotify && ws.ticks == nil {
		ws.ticks = time.Tick(ws.opts.ProgressInterval)
	}
	return w, nil
}

func (ws *watchStream) markDue(w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.due {
		return
	}
	w.due = true
	if ws.due = append(ws.due, w); len(ws.due) == 1 {
		ws.woken.Raise()
	}
}

func (ws *watchStream) takeDue() (due []*watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	due, ws.due = ws.due, nil
	for _, w := range due {
		w.due = false
	}
	return due
}

func (ws *watchStream) tick() {
	for _, w := range ws.watchers {
		if w.wantsProgress && !w.busy {
			w.RequestProgress()
		}
		w.busy = false
	}
}

// deliver sends one batch to each watcher that is due.
//
// A progress notice must follow every event up to its revision, and precede
// all later ones. The revision is read first: a watcher that is not due by then
// has had its events up to it. Later events are held until the notice is out.
func (ws *watchStream) deliver() error {
	header := ws.member.Header()
	notice := ws.progressOwed
	var held []delivery
	due := ws.takeDue()
	if len(due) >= crowd {
		ws.gathered = time.After(gatherTime)
	}
	for _, w := range due {
		d, err := ws.poll(w)
		if err != nil {
			return err
		}
		if notice = notice && !d.behind(header.Revision); notice {
			var later delivery
			d, later = d.cutAfter(header.Revision)
			held = append(held, later)
		}
		if err := ws.send(d); err != nil {
			return err
		}
	}
	if notice {
		if err := ws.sendProgress(header); err != nil {
			return err
		}
	}
	for _, d := range held {
		if err := ws.send(d); err != nil {
			return err
		}
	}
	return nil
}

func (ws *watchStream) poll(w *watcher) (delivery, error) {
	batch, _, err := w.Poll()
	if compacted, ok := errors.AsType[*watch.CompactedError](err); ok {
		w.Close() // As in etcd, it keeps its ID until the client cancels it.
		return delivery{}, ws.stream.Send(&pb.WatchResponse{Header: ws.headerAt(0), WatchId: w.id, Canceled: true, CompactRevision: compacted.Revision})
	} else if errors.Is(err, watch.ErrClosed) {
		return delivery{}, nil
	}
	return delivery{w, batch}, err
}

// sendProgress is silent while a watch starts in the future: its client would resume from the notice, too early.
func (ws *watchStream) sendProgress(header *pb.ResponseHeader) error {
	ws.progressOwed = false
	for _, w := range ws.watchers {
		if w.start > header.Revision+1 {
			return nil
		}
	}
	if len(ws.watchers) == 0 {
		return nil
	}
	return ws.stream.Send(&pb.WatchResponse{Header: header, WatchId: noWatch})
}

func (s *Server) headerAt(revision int64) *pb.ResponseHeader {
	header := s.member.Header()
	header.Revision = revision
	return header
}
