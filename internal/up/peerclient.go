package up

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/pki"
)

const (
	// peerName is in every machine's certificate. Each has the authority's key, so a name of its own would prove no more.
	peerName = "keelson-peer"
	// describeTimeout is how long a machine gets to tell how it is doing.
	describeTimeout = 5 * time.Second
)

// peerTLS is for both ends of one connection between machines.
func peerTLS(authority *pki.Authority) *tls.Config {
	pool := authority.Pool()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: peerName, SessionTicketsDisabled: true,
		GetCertificate: authority.Serving(peerName), GetClientCertificate: authority.Client(peerName),
		RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

// A peerClient calls machines at their peer addresses.
type peerClient struct{ tls *tls.Config }

// newPeerClient returns one that no machine lets in if the plane has never had peers.
func newPeerClient(keys *pki.Keys) peerClient {
	return peerClient{peerTLS(cmp.Or(keys.Peers, keys.Cluster))}
}

func call[Answer, Question any](ctx context.Context, c peerClient, method, address, path string, question Question) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+time.Second)
	defer cancel()
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	req, err := http.NewRequestWithContext(ctx, method, peerURL(address)+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	resp, err := (&http.Transport{TLSClientConfig: c.tls, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return answer, fmt.Errorf("%s can't be reached (%w)", address, err)
	}
	defer func() { _ = resp.Body.Close() }() // It was only read.
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxCallBytes))
	switch {
	case err != nil:
		return answer, fmt.Errorf("%s broke off its answer (%w)", address, err)
	case resp.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s answers: %s", address, strings.TrimSpace(string(text)))
	}
	return answer, json.Unmarshal(text, &answer)
}

// callAny asks one machine after the other until one consents.
func callAny[Answer, Question any](ctx context.Context, c peerClient, method string, addresses []string, path string, question Question) (answer Answer, err error) {
	var failures []error
	for _, address := range addresses {
		if answer, err = call[Answer](ctx, c, method, address, path, question); err == nil {
			return answer, nil
		}
		failures = append(failures, err)
	}
	return answer, errors.Join(failures...)
}

func (c peerClient) describe(ctx context.Context, address string) (health.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	return call[health.Member](ctx, c, http.MethodGet, address, selfPath, none{})
}

// otherMachines asks the plane that runs in the directory for the rest of its machines.
func (d *dataDir) otherMachines(ctx context.Context, client peerClient) ([]string, error) {
	own, err := d.peerAddress()
	if err != nil || own == "" {
		return nil, err
	}
	all, err := call[[]string](ctx, client, http.MethodGet, own, membersPath, none{})
	if err != nil {
		return nil, fmt.Errorf("the plane on this machine must be running, to name the others: %w", err)
	}
	return slices.DeleteFunc(all, func(address string) bool { return address == own }), nil
}

// peeredPlane returns the keys and the peer address of a plane that has one.
func peeredPlane(path string) (keys *pki.Keys, address string, err error) {
	if keys, err = keysOf(path); err != nil {
		return nil, "", err
	}
	if address, err = (&dataDir{path: path}).peerAddress(); err == nil && (address == "" || keys.Peers == nil) {
		err = errors.New("the plane takes no other machines: restart it with --peer-address, as in --peer-address 10.0.0.1:2380")
	}
	return keys, address, err
}

// RemoveMember takes a machine, named by its peer address or its ID, out of the plane that runs in a directory.
func RemoveMember(ctx context.Context, path, name string) error {
	keys, own, err := peeredPlane(path)
	if err == nil {
		_, err = call[none](ctx, newPeerClient(keys), http.MethodDelete, own, membersPath, name)
	}
	return err
}
