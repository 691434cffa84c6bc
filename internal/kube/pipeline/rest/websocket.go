package rest

import (
	"net/http"
	"net/url"

	"github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/socket"
)

// checkUpgrade refuses the WebSockets that kube-apiserver's library does, though nothing here depends on the origin.
func checkUpgrade(req *http.Request) error {
	if !websocket.IsWebSocketUpgrade(req) {
		return nil
	}
	if _, err := url.ParseRequestURI(req.Header.Get("Origin")); err != nil {
		return refusal(http.StatusForbidden, metav1.StatusReasonForbidden, "a watch over a WebSocket needs a URL in its Origin header")
	}
	if len(websocket.Subprotocols(req)) > 1 {
		return apierrors.NewBadRequest("a watch over a WebSocket can offer only one protocol, apart from its token")
	}
	return nil
}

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
