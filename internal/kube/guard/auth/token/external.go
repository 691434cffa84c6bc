package token

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	externaljwt "k8s.io/externaljwt/apis/v1"
)

const (
	// signerPatience bounds each call to an external signer.
	signerPatience = 10 * time.Second
	// fetchPause is the least time between two fetches of its keys, since anyone can present a token with an unknown key.
	fetchPause = time.Second
	// shortestLifetime is what a TokenRequest asks for at least.
	shortestLifetime = 10 * time.Minute
)

// An ExternalSigner is another process that holds the signing key, behind a Unix socket.
// Its keys are fetched when they are wanted and due. While it is down, the last ones stay in force.
type ExternalSigner struct {
	// MaxLifetime is the longest that it lets a token last.
	MaxLifetime time.Duration

	socket string
	conn   *grpc.ClientConn
	client externaljwt.ExternalJWTSignerClient
	logger *slog.Logger

	keys atomic.Pointer[externalKeys]
	// fetching is held for each fetch, and guards tried.
	fetching *semaphore.Weighted
	tried    time.Time
}

type externalKeys struct {
	// published are those of all that may sign, and that OpenID Connect's discovery lists.
	all, published []jose.JSONWebKey
	due            time.Time
}

// ConnectToSigner fails unless the signer tells its limits and keys in time.
func ConnectToSigner(ctx context.Context, socket string, logger *slog.Logger) (*ExternalSigner, error) {
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: signerPatience,
		}))
	if err != nil {
		return nil, err
	}
	s := &ExternalSigner{socket: socket, conn: conn, fetching: semaphore.NewWeighted(1), client: externaljwt.NewExternalJWTSignerClient(conn), logger: logger}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, s.named(err)
	}
	return s, nil
}

func (s *ExternalSigner) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, signerPatience)
	defer cancel()
	limits, err := s.client.Metadata(ctx, &externaljwt.MetadataRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	if s.MaxLifetime = time.Duration(min(limits.MaxTokenExpirationSeconds, 1<<32)) * time.Second; s.MaxLifetime < shortestLifetime {
		return fmt.Errorf("its tokens last at most %s, which is less than %s", s.MaxLifetime, shortestLifetime)
	}
	return s.fetch(ctx)
}

// Close ends the connection.
func (s *ExternalSigner) Close() { _ = s.conn.Close() } // It fails only if it is closed already.

func (s *ExternalSigner) named(err error) error {
	return fmt.Errorf("the external signer at %s: %w", s.socket, err)
}

func (s *ExternalSigner) fetch(ctx context.Context) error {
	answer, err := s.client.FetchKeys(ctx, &externaljwt.FetchKeysRequest{})
	if err != nil {
		return err
	}
	if answer.RefreshHintSeconds <= 0 || len(answer.Keys) == 0 {
		return errors.New("it must give at least one key, and a positive refresh hint")
	}
	keys := &externalKeys{due: time.Now().Add(time.Duration(min(answer.RefreshHintSeconds, 1<<32)) * time.Second)}
	for _, given := range answer.Keys {
		public, err := x509.ParsePKIXPublicKey(given.Key)
		if err != nil || given.KeyId == "" {
			return fmt.Errorf("its key %.100q is malformed, or has no ID", given.KeyId)
		}
		key, err := webKey(public)
		if err != nil {
			return err
		}
		key.KeyID = given.KeyId
		if keys.all = append(keys.all, key); !given.ExcludeFromOidcDiscovery {
			keys.published = append(keys.published, key)
		}
	}
	s.keys.Store(keys)
	return nil
}

func indexOfKey(keys []jose.JSONWebKey, id string) int {
	return slices.IndexFunc(keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

// current fetches the keys if they are due, or lack the one that is wanted. Only those who need an unknown key queue for a fetch.
func (s *ExternalSigner) current(wanted string, pause time.Duration) *externalKeys {
	known, arrived := s.keys.Load(), time.Now()
	switch {
	case wanted != "" && indexOfKey(known.all, wanted) < 0:
		_ = s.fetching.Acquire(context.Background(), 1) // It has no end.
	case arrived.Before(known.due) || !s.fetching.TryAcquire(1):
		return known
	}
	defer s.fetching.Release(1)
	// Whoever has waited through a fetch that failed shares its failure, or a silent signer would hold up the last in line for ever.
	if s.keys.Load() == known && arrived.Sub(s.tried) >= pause {
		ctx, cancel := context.WithTimeout(context.Background(), signerPatience)
		defer cancel()
		if err := s.fetch(ctx); err != nil {
			s.logger.Warn("the last keys for ServiceAccount tokens stay in force", "error", s.named(err))
		}
		s.tried = time.Now()
	}
	return s.keys.Load()
}

// sign returns a token with the claims of both parts, once it has seen that a published key verifies it.
func (s *ExternalSigner) sign(ctx context.Context, first, second json.RawMessage) (string, error) {
	merged := map[string]json.RawMessage{}
	if err := errors.Join(json.Unmarshal(first, &merged), json.Unmarshal(second, &merged)); err != nil {
		return "", err
	}
	text, _ := json.Marshal(merged) // It was read from JSON.
	payload := base64.RawURLEncoding.EncodeToString(text)
	ctx, cancel := context.WithTimeout(ctx, signerPatience)
	defer cancel()
	answer, err := s.client.Sign(ctx, &externaljwt.SignJWTRequest{Claims: payload})
	if err != nil {
		return "", s.named(err)
	}
	token := answer.Header + "." + payload + "." + answer.Signature
	parsed, err := jose.ParseSignedCompact(token, algorithms)
	if err == nil {
		id := parsed.Signatures[0].Header.KeyID
		published := s.current(id, 0).published
		if i := indexOfKey(published, id); i >= 0 {
			if _, err := parsed.Verify(published[i]); err == nil {
				return token, nil
			}
		}
	}
	return "", s.named(errors.New("none of the keys that it publishes verifies what it signed"))
}
