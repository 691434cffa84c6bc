package rest

import (
	"github.com/gorilla/websocket"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/socket"
)

// openSocket upgrades the watch. It agrees to any protocol, since a browser that sends its token as one must offer a second.
func (s *watchStream) openSocket() (err error) {
	s.socket, err = socket.Accept(s.w, s.req.WithContext(s.call.Context), websocket.Subprotocols(s.req), s.cancel)
	return err
}

// sendMessage sends one event. A message has a length of its own, so protobuf goes without the frame's.
func (s *watchStream) sendMessage(frame []byte) error {
	if s.wants.format == codec.Protobuf {
		return s.socket.WriteMessage(websocket.BinaryMessage, frame[frameLengthSize:])
	}
	return s.socket.WriteMessage(websocket.TextMessage, frame)
}
