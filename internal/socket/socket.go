// Package socket accepts a WebSocket on which only the server speaks, as for a watch or a log.
//   - Whatever the client sends is dropped as it comes, so it costs no memory.
//   - A write that is stuck on a client that doesn't read ends soon after the request does.
package socket

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

// lastWriteGrace is how long a socket that is over waits for its client to read.
const lastWriteGrace = time.Second

// A Conn is an accepted WebSocket.
type Conn struct{ *websocket.Conn }

// Accept upgrades the exchange to the first of protocols that the client offers, and calls gone once the client has left.
// If it fails, it has answered.
func Accept(w http.ResponseWriter, req *http.Request, protocols []string, gone func()) (*Conn, error) {
	upgrader := websocket.Upgrader{
		Subprotocols: protocols,
		// As on kube-apiserver: dashboards connect from their own origin, and the API has no cookies.
		CheckOrigin: func(*http.Request) bool { return true },
	}
	conn, err := upgrader.Upgrade(w, req, nil)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(req.Context(), func() { time.AfterFunc(lastWriteGrace, func() { _ = conn.Close() }) })
	go func() {
		defer gone()
		defer stop()
		for {
			if _, _, err := conn.NextReader(); err != nil {
				_ = conn.Close()
				return
			}
		}
	}()
	return &Conn{conn}, nil
}

// End says goodbye, if the client is still there, and closes the connection.
func (c *Conn) End() {
	_ = c.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(lastWriteGrace))
	_ = c.Close()
}
