package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

const (
	// maxFrameBytes is above the largest entry that a member accepts.
	maxFrameBytes = 136 << 20
	bufferBytes   = 64 << 10
	queueLength   = 4096
	redialPause   = 50 * time.Millisecond

	// The receiver sends a byte back at this interval. A link that drops all
	// packets is thus noticed, and dialled anew, long before TCP would give up.
	echoInterval = time.Second
	echoTimeout  = 5 * time.Second
)

var errMoved = errors.New("the member's URLs changed")

// outlet is the queue of messages to one member. Its goroutine ends when it has been idle for long.
type outlet struct {
	to    atomic.Pointer[Address]
	queue chan *raftpb.Message
}

// Send is Transport's.
func (t *HTTP) Send(to Address, m *raftpb.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return
	}
	o := t.outlets[to.ID]
	if o == nil {
		o = &outlet{queue: make(chan *raftpb.Message, queueLength)}
		o.to.Store(new(to))
		t.outlets[to.ID] = o
		t.workers.Go(func() { t.drain(o) })
	} else if !slices.Equal(o.to.Load().URLs, to.URLs) {
		o.to.Store(new(to))
	}
	select {
	case o.queue <- m:
	default: // Raft sends again what matters.
	}
}

func (t *HTTP) drain(o *outlet) {
	var quiet, foreign bool // Each outage is logged once.
	for {
		var first *raftpb.Message
		select {
		case first = <-o.queue:
		case <-time.After(idleTimeout):
			t.mu.Lock()
			delete(t.outlets, o.to.Load().ID)
			t.mu.Unlock()
			return
		case <-t.life.Done():
			return
		}
		to := o.to.Load()
		connected, err := t.stream(o, to, first)
		if err == nil || t.life.Err() != nil {
			continue
		}
		if other := errors.Is(err, ErrOtherCluster); connected || !quiet || other != foreign {
			quiet, foreign = true, other
			t.opts.Logger.Warn("can't reach a member", "member", fmt.Sprintf("%x", to.ID), "urls", to.URLs, "error", err)
		}
		for range len(o.queue) { // They would be stale by the time there is a connection.
			<-o.queue
		}
		if _, h := t.served(); h != nil {
			h.Unreachable(to.ID, err)
		}
		time.Sleep(redialPause)
	}
}

// stream sends over one connection until that fails, or returns no error when it has been idle.
func (t *HTTP) stream(o *outlet, to *Address, m *raftpb.Message) (connected bool, err error) {
	ctx, cancel := context.WithCancelCause(t.life)
	defer cancel(nil)
	silence := time.AfterFunc(echoTimeout, func() { cancel(fmt.Errorf("no sign of life for %v", echoTimeout)) })
	defer silence.Stop()
	conn, err := t.upgrade(ctx, *to)
	if err != nil {
		return false, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		for echo := make([]byte, 1); ; silence.Reset(echoTimeout) {
			if _, err := conn.Read(echo); err != nil {
				cancel(err)
				return
			}
		}
	}()

	w, idle := bufio.NewWriterSize(conn, bufferBytes), time.NewTicker(idleTimeout)
	defer idle.Stop()
	for sent := false; ; {
		if m != nil {
			if o.to.Load() != to {
				return true, errMoved
			}
			if err := writeFrame(w, m, len(o.queue) == 0); err != nil {
				return true, err
			}
			m, sent = nil, true
		}
		select {
		case m = <-o.queue:
		case <-idle.C:
			if !sent {
				return true, nil
			}
			sent = false
		case <-ctx.Done():
			return true, context.Cause(ctx)
		}
	}
}

func (t *HTTP) upgrade(ctx context.Context, to Address) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://peer"+streamPath, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", upgradeTo)
	resp, err := t.roundTrip(to, req)
	if err != nil {
		return nil, err
	}
	if conn, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return conn, nil
	}
	return nil, errors.Join(refusalIn(resp), resp.Body.Close())
}

func (t *HTTP) serveStream(w http.ResponseWriter, _ *http.Request, h Handler, from Address) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		refuse(w, err)
		return
	}
	ctx, cancel := context.WithCancel(t.life)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		defer cancel()
		echo := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + upgradeTo + "\r\n\r\n"
		for ; ctx.Err() == nil; echo = "." {
			if _, err := io.WriteString(conn, echo); err != nil {
				return
			}
			select {
			case <-time.After(echoInterval):
			case <-ctx.Done():
			}
		}
	}()
	r := bufio.NewReaderSize(buffered.Reader, bufferBytes)
	for {
		m, err := readFrame(r)
		if err == nil {
			err = h.Receive(from, m)
		}
		if err != nil {
			t.opts.Logger.Debug("a peer's stream ended", "member", fmt.Sprintf("%x", from.ID), "error", err)
			return
		}
	}
}

// A frame is a length of four bytes, and a Raft message.
func writeFrame(w *bufio.Writer, m *raftpb.Message, flush bool) error {
	frame, err := proto.MarshalOptions{}.MarshalAppend(append(w.AvailableBuffer(), 0, 0, 0, 0), m)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	if _, err = w.Write(frame); err == nil && flush {
		err = w.Flush()
	}
	return err
}

func readFrame(r *bufio.Reader) (*raftpb.Message, error) {
	head, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	size := 4 + int(binary.BigEndian.Uint32(head))
	var frame []byte
	switch {
	case size > maxFrameBytes:
		return nil, fmt.Errorf("a frame of %d bytes is over the limit", size)
	case size <= r.Size():
		if frame, err = r.Peek(size); err == nil {
			_, err = r.Discard(size)
		}
	default: // Memory grows with what arrives, not with what is claimed.
		if frame, err = io.ReadAll(io.LimitReader(r, int64(size))); err == nil && len(frame) < size {
			err = io.ErrUnexpectedEOF
		}
	}
	if err != nil {
		return nil, err
	}
	m := &raftpb.Message{}
	return m, proto.Unmarshal(frame[4:], m)
}
