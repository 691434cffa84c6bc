package etcdapi

import (
	"context"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/websocket"
)

func upgradesToWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// serveWebSocket is the gateway for browsers, which can't stream a request: each message is a request or a response.
func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request, run func(*jsonCall) error) {
	if origin := r.Header.Get("Origin"); origin != "" && !allows(s.opts.Origins, origin) {
		http.Error(w, "this origin is not in --cors", http.StatusForbidden)
		return
	}
	websocket.Server{
		// A browser can set no header but the list of protocols, so a token comes as "Bearer, TOKEN".
		Handshake: func(config *websocket.Config, _ *http.Request) error {
			if len(config.Protocol) == 2 && config.Protocol[0] == "Bearer" {
				r.Header.Set("Authorization", config.Protocol[1])
			}
			config.Protocol = config.Protocol[:min(1, len(config.Protocol))]
			return nil
		},
		Handler: func(conn *websocket.Conn) {
			ctx, hangUp := context.WithCancel(r.Context())
			defer hangUp()
			body, incoming := io.Pipe()
			defer func() { _ = body.Close() }()
			go func() {
				_, err := io.Copy(incoming, conn)
				_ = incoming.CloseWithError(err)
				hangUp()
			}()
			call := s.newJSONCall(r.WithContext(ctx), body, func(message []byte, _ bool) error {
				_, err := conn.Write(message)
				return err
			})
			if err := run(call); err != nil {
				call.fail(err)
			}
		},
	}.ServeHTTP(w, r)
}
