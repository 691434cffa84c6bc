package server

import (
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
)

// HTTP holds the settings of connections, and of the headers that every answer has.
type HTTP struct {
	NoHTTP2 bool
	// MaxStreams is the number of requests that one HTTP/2 connection may have under way. Default: 1000.
	MaxStreams int
	// GoawayChance is how likely a request is to make its client connect anew, perhaps to another server.
	GoawayChance float64
	// AllowedOrigins are the web pages that may read answers.
	AllowedOrigins []*regexp.Regexp
	// StrictTransport is the Strict-Transport-Security header.
	StrictTransport string
}

func (h HTTP) withHeaders(next http.Handler) http.Handler {
	if h.GoawayChance == 0 && len(h.AllowedOrigins) == 0 && h.StrictTransport == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		header := w.Header()
		if h.StrictTransport != "" {
			header.Set("Strict-Transport-Security", h.StrictTransport)
		}
		if req.ProtoMajor == 2 && rand.Float64() < h.GoawayChance {
			header.Set("Connection", "close") // net/http makes a GOAWAY of it.
		}
		origin := req.Header.Get("Origin")
		if origin != "" && slices.ContainsFunc(h.AllowedOrigins, func(allowed *regexp.Regexp) bool { return allowed.MatchString(origin) }) {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Methods", "POST, GET, OPTIONS, PUT, DELETE, PATCH")
			header.Set("Access-Control-Allow-Headers", "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, X-Requested-With, If-Modified-Since")
			header.Set("Access-Control-Expose-Headers", "Date")
			header.Set("Access-Control-Allow-Credentials", "true")
			if req.Method == http.MethodOptions { // A browser asks first, without credentials.
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, req)
	})
}

func (h HTTP) protocols() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(!h.NoHTTP2)
	return &protocols
}
