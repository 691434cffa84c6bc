package etcdapi

import (
	"sort"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/watch"
)

const (
	eventsField = 11 // Of WatchResponse.
	// Bounds on what a response holds beside its events, and on an event's tag and length.
	responseOverhead = 64
	eventOverhead    = 6
	// An event of fewer bytes is copied into each response: to point at it would take more.
	minSharedEvent = 256
	// The watchers of a revision with so many events share all of them as one piece, and not each by itself.
	minJoinedEvents = 256
)

// delivery is what one watcher is to be sent. The zero value is nothing, for no one.
type delivery struct {
	to *watcher
	watch.Batch
}

func (d delivery) behind(revision int64) bool { return d.to != nil && d.Revision < revision }

// cutAfter parts the events up to a revision from all the rest.
func (d delivery) cutAfter(revision int64) (through, later delivery) {
	n := sort.Search(len(d.Events), func(i int) bool { return d.Events[i].Kv.ModRevision > revision })
	through, later = delivery{d.to, watch.Batch{Events: d.Events[:n], Revision: revision}}, d
	later.Events = d.Events[n:]
	return through, later
}

func (ws *watchStream) send(d delivery) error {
	w := d.to
	if len(d.Events) == 0 {
		if !d.Progress || w.start > d.Revision+1 {
			return nil
		}
		return ws.stream.Send(&pb.WatchResponse{Header: ws.headerAt(d.Revision), WatchId: w.id})
	}
	w.busy = true
	ws.opts.Metrics.events.Add(float64(len(d.Events)))
	for rest := d.Events; len(rest) > 0; {
		n := fitting(rest, ws.opts.MaxRequestBytes, w.fragments)
		events := rest[:n]
		rest = rest[n:]
		// Some clients resume from the header's revision, so it is never past an event that is still to come.
		revision := events[n-1].Kv.ModRevision
		if len(rest) == 0 {
			revision = max(revision, min(d.Revision, w.Created()))
		}
		head := &pb.WatchResponse{Header: ws.headerAt(revision), WatchId: w.id, Fragment: w.fragments && len(rest) > 0}
		if err := ws.stream.SendMsg(&eventsResponse{head, events}); err != nil {
			return err
		}
	}
	return nil
}

// fitting returns how many events go into the next response: those that fit in limit
// bytes, but at least one. Only a client that takes fragments gets part of a revision.
func fitting(events []*watch.Event, limit int, fragment bool) (n int) {
	size := responseOverhead
	for i, e := range events {
		if i > 0 && (fragment || e.Kv.ModRevision != events[i-1].Kv.ModRevision) {
			n = i
		}
		if size += eventOverhead + len(e.Encoded()); size >= limit && n > 0 {
			return n
		}
	}
	return len(events)
}

// eventsResponse is a WatchResponse whose events are kept apart, because they are already encoded.
type eventsResponse struct {
	head   *pb.WatchResponse
	events []*watch.Event
}

func (r *eventsResponse) encode() (mem.BufferSlice, error) {
	if last := len(r.events) - 1; last+1 >= minJoinedEvents && r.events[0].Kv.ModRevision == r.events[last].Kv.ModRevision {
		if joined := watch.Join(r.events, joinEvents); joined != nil {
			head, err := proto.Marshal(r.head)
			return mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(joined)}, err
		}
	}
	size, shared := responseOverhead, 0
	for _, e := range r.events {
		n := len(e.Encoded())
		if size += protowire.SizeTag(eventsField) + protowire.SizeVarint(uint64(n)); n < minSharedEvent {
			size += n
		} else {
			shared++
		}
	}
	own, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 0, size), r.head)
	data := make(mem.BufferSlice, 0, 2*shared+1)
	for _, e := range r.events {
		encoded := e.Encoded()
		own = protowire.AppendVarint(protowire.AppendTag(own, eventsField, protowire.BytesType), uint64(len(encoded)))
		if len(encoded) < minSharedEvent {
			own = append(own, encoded...)
		} else {
			data, own = append(data, mem.SliceBuffer(own), mem.SliceBuffer(encoded)), own[len(own):]
		}
	}
	if len(own) > 0 {
		data = append(data, mem.SliceBuffer(own))
	}
	return data, err
}

func joinEvents(events []*watch.Event) []byte {
	var size int
	for _, e := range events {
		size += protowire.SizeTag(eventsField) + protowire.SizeBytes(len(e.Encoded()))
	}
	joined := make([]byte, 0, size)
	for _, e := range events {
		joined = protowire.AppendBytes(protowire.AppendTag(joined, eventsField, protowire.BytesType), e.Encoded())
	}
	return joined
}

func (r *eventsResponse) whole() *pb.WatchResponse {
	resp := proto.CloneOf(r.head)
	for _, e := range r.events {
		resp.Events = append(resp.Events, e.Proto())
	}
	return resp
}
