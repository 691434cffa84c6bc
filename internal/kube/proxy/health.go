package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Health asks a component on the server's own machine for its /healthz, and returns the answer.
func (p *Proxy) Health(ctx context.Context, address string) (string, error) {
	answer, err := p.workload.Get(ctx, &url.URL{Scheme: "https", Host: address, Path: "/healthz"}, http.Header{})
	if err != nil {
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxRefusalBytes))
	if answer.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("HTTP probe failed with statuscode: %d", answer.StatusCode)
	}
	return string(text), err
}
