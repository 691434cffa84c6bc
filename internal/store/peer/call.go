package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The calls that members make to each other. The names are part of the protocol, and so is the JSON that each carries.
const (
	MethodRoster       = "roster"
	MethodSnapshot     = "snapshot"
	MethodHash         = "hash"
	MethodReconfigure  = "reconfigure"
	MethodRenew        = "renew"
	MethodRenewMany    = "renew-many"
	MethodTimeToLive   = "time-to-live"
	MethodRenewed      = "renewed"
	MethodKnownLeases  = "known-leases"
	MethodLeaderLeases = "leader-leases"
)

// MaxCallBytes bounds the request of any call but a snapshot.
const MaxCallBytes = 1 << 20

// ErrUnknownCall is a member's answer to a method of a later release.
var ErrUnknownCall = errors.New("unknown call")

// IsUnknownCall recognizes ErrUnknownCall after it has crossed the network as text.
func IsUnknownCall(err error) bool {
	return err != nil && strings.Contains(err.Error(), ErrUnknownCall.Error())
}

// envelope is a call's answer, or its refusal.
type envelope[A any] struct {
	Answer  A          `json:"answer"`
	Code    codes.Code `json:"code,omitempty"`
	Message string     `json:"message,omitempty"`
}

// Answer serves a call with handle. An error that is a gRPC status reaches the caller as itself.
func Answer[Q, A any](ctx context.Context, body io.Reader, handle func(context.Context, Q) (A, error)) ([]byte, error) {
	var request Q
	if err := json.NewDecoder(io.LimitReader(body, MaxCallBytes)).Decode(&request); err != nil {
		return nil, fmt.Errorf("malformed call: %w", err)
	}
	answer, err := handle(ctx, request)
	refusal, ok := status.FromError(err)
	if !ok {
		return nil, err
	}
	return json.Marshal(envelope[A]{answer, refusal.Code(), refusal.Message()})
}

// Call makes a call that the other member serves with Answer.
func Call[A, Q any](ctx context.Context, t Transport, to Address, method string, request Q) (A, error) {
	var e envelope[A]
	data, err := json.Marshal(request)
	if err == nil {
		data, err = t.Call(ctx, to, method, bytes.NewReader(data))
	}
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err == nil {
		err = status.Error(e.Code, e.Message)
	}
	return e.Answer, err
}

// Reply is what one member made of a call.
type Reply[A any] struct {
	From   uint64
	Answer A
	Err    error
}

// CallEach calls all at once. The channel gets one reply for each, and need not be drained.
func CallEach[A, Q any](ctx context.Context, t Transport, all []Address, method string, request Q) <-chan Reply[A] {
	replies := make(chan Reply[A], len(all))
	for _, to := range all {
		go func() {
			answer, err := Call[A](ctx, t, to, method, request)
			replies <- Reply[A]{to.ID, answer, err}
		}()
	}
	return replies
}
