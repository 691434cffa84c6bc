package token

import (
	"context"
	"crypto/x509"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	externaljwt "k8s.io/externaljwt/apis/v1"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A stalledSigner answers nothing until it has a key.
type stalledSigner struct {
	externaljwt.ExternalJWTSignerClient
	key *externaljwt.Key
}

func (s *stalledSigner) FetchKeys(ctx context.Context, _ *externaljwt.FetchKeysRequest, _ ...grpc.CallOption) (*externaljwt.FetchKeysResponse, error) {
	if s.key == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &externaljwt.FetchKeysResponse{RefreshHintSeconds: 60, Keys: []*externaljwt.Key{s.key}}, nil
}

func (*stalledSigner) Sign(ctx context.Context, _ *externaljwt.SignJWTRequest, _ ...grpc.CallOption) (*externaljwt.SignJWTResponse, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestASilentSignerIsGivenUpOnAndNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remote := &stalledSigner{}
		signer := &ExternalSigner{socket: "/signer.sock", client: remote, fetching: semaphore.NewWeighted(1), logger: slog.New(slog.DiscardHandler)}
		signer.keys.Store(&externalKeys{})
		began := time.Now()
		_, err := signer.sign(t.Context(), []byte("{}"), []byte("{}"))
		if took := time.Since(began); took != signerPatience || err == nil || !strings.Contains(err.Error(), "the external signer at /signer.sock") {
			t.Errorf("signing: after %s got %v", took, err)
		}

		began = time.Now()
		var asking sync.WaitGroup
		for range 5 {
			asking.Go(func() { signer.current("new", 0) })
		}
		if asking.Wait(); time.Since(began) != signerPatience {
			t.Errorf("five who wanted a key waited for %s", time.Since(began))
		}

		remote.key = &externaljwt.Key{KeyId: "new", Key: must.Get(x509.MarshalPKIXPublicKey(must.Get(pki.NewKey()).Public()))}
		time.Sleep(fetchPause)
		if indexOfKey(signer.current("new", fetchPause).all, "new") < 0 {
			t.Error("the key is unknown after the signer has come back")
		}
	})
}
