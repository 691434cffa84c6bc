package server

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"
)

func gatheringPipe(t *testing.T) (*gatheringConn, net.Conn) {
	near, far := net.Pipe()
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	conn := &gatheringConn{Conn: near}
	conn.on.Store(true)
	return conn, far
}

func TestGatheredWritesArriveInOrder(t *testing.T) {
	conn, far := gatheringPipe(t)
	piece := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*i) }
	var want []byte
	for i := range 300 {
		want = append(want, piece(i)...)
	}
	go func() {
		for i := range 300 {
			_, _ = conn.Write(piece(i)) // What is lost is missed below.
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(far, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the bytes differ from those written: %v", err)
	}
}

func TestAPeerThatDoesNotReadHoldsUpTheWriter(t *testing.T) {
	conn, _ := gatheringPipe(t)
	if err := conn.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	taken := 0
	for piece := make([]byte, 1000); taken <= 2*maxGathered; taken += len(piece) {
		if _, err := conn.Write(piece); err != nil {
			return
		}
	}
	t.Errorf("%d bytes were taken for a peer that reads none", taken)
}
