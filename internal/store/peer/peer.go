// Package peer is how members reach each other: the Transport seam, and its implementation over HTTP.
//
//   - Send never blocks. A message may be lost, but never arrives twice.
//   - Nothing reaches a Handler from a sender that its Admit has refused.
//   - Every frame and answer has a size limit, and a malformed one ends only its own connection.
package peer

import (
	"context"
	"errors"
	"io"

	"go.etcd.io/raft/v3/raftpb"
)

// Refusals that cross the network as themselves.
var (
	ErrRemoved      = errors.New("the member has been removed from the cluster")
	ErrOtherCluster = errors.New("the peer belongs to another cluster")
)

// Address says who a member is and where it listens. A member that is yet to join has no IDs.
type Address struct {
	Cluster uint64
	ID      uint64
	URLs    []string
}

// Handler is a member as its transport sees it.
type Handler interface {
	// Admit is asked before each call and each stream of messages.
	Admit(from Address) error
	// Receive takes a Raft message. An error ends the stream.
	Receive(from Address, m *raftpb.Message) error
	// Answer serves a call.
	Answer(ctx context.Context, from Address, method string, body io.Reader) ([]byte, error)
	// Unreachable reports that messages to a member were lost. It is never called from within Send.
	Unreachable(id uint64, err error)
}

// Transport carries one member's traffic.
type Transport interface {
	// Serve starts to deliver to h. Call works before it.
	Serve(self Address, h Handler)
	// Send queues a Raft message, which must not be modified afterwards.
	Send(to Address, m *raftpb.Message)
	// Call streams body to a member's Handler and returns the answer.
	Call(ctx context.Context, to Address, method string, body io.Reader) ([]byte, error)
	Close() error
}
