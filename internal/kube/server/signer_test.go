package server_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"google.golang.org/grpc"
	authenticationv1 "k8s.io/api/authentication/v1"
	externaljwt "k8s.io/externaljwt/apis/v1"

	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A mockSigner has one key at a time.
type mockSigner struct {
	externaljwt.UnimplementedExternalJWTSignerServer
	key atomic.Pointer[jose.JSONWebKey]
}

func (m *mockSigner) Metadata(context.Context, *externaljwt.MetadataRequest) (*externaljwt.MetadataResponse, error) {
	return &externaljwt.MetadataResponse{MaxTokenExpirationSeconds: 1200}, nil
}

func (m *mockSigner) FetchKeys(context.Context, *externaljwt.FetchKeysRequest) (*externaljwt.FetchKeysResponse, error) {
	key := m.key.Load()
	public := must.Get(x509.MarshalPKIXPublicKey(key.Key.(crypto.Signer).Public()))
	return &externaljwt.FetchKeysResponse{RefreshHintSeconds: 3600, Keys: []*externaljwt.Key{{KeyId: key.KeyID, Key: public}}}, nil
}

func (m *mockSigner) Sign(_ context.Context, request *externaljwt.SignJWTRequest) (*externaljwt.SignJWTResponse, error) {
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: m.key.Load()}, new(jose.SignerOptions).WithType("JWT")))
	signed := must.Get(signer.Sign(must.Get(base64.RawURLEncoding.DecodeString(request.Claims))))
	parts := strings.Split(must.Get(signed.CompactSerialize()), ".")
	return &externaljwt.SignJWTResponse{Header: parts[0], Signature: parts[2]}, nil
}

func TestExternalSigner(t *testing.T) {
	folder := must.Get(os.MkdirTemp("", "signer")) // A test's own folder may be too long for a socket.
	t.Cleanup(func() { must.Do(os.RemoveAll(folder)) })
	serve := func(keyID string) (stop func()) {
		mock, signer, listener := &mockSigner{}, grpc.NewServer(), must.Get(net.Listen("unix", folder+"/s"))
		mock.key.Store(&jose.JSONWebKey{Key: must.Get(pki.NewKey()), KeyID: keyID})
		externaljwt.RegisterExternalJWTSignerServer(signer, mock)
		go func() { _ = signer.Serve(listener) }()
		t.Cleanup(signer.Stop)
		return signer.Stop
	}
	stop := serve("first")
	c := startCluster(t, func(_ *cluster, cfg *server.Config) {
		external := must.Get(token.ConnectToSigner(t.Context(), folder+"/s", cfg.Logger))
		t.Cleanup(external.Close)
		cfg.Auth.ServiceAccounts.SigningKey, cfg.Auth.ServiceAccounts.External = nil, external
	})
	const tokens = core + "serviceaccounts/a/token"
	c.want(`POST `+core+`serviceaccounts {"metadata":{"name":"a"}}`, `^201 `)
	c.want(`POST `+tokens+` {}`, `^201 .*"expirationSeconds":1200`)
	reviewOfNewToken := func() string {
		answer := must.Get(c.client.Post(c.admin.Host+tokens, "application/json", strings.NewReader("{}")))
		defer func() { _ = answer.Body.Close() }()
		var issued authenticationv1.TokenRequest
		must.Do(json.NewDecoder(answer.Body).Decode(&issued))
		return `POST /apis/authentication.k8s.io/v1/tokenreviews {"spec":{"token":"` + issued.Status.Token + `"}}`
	}
	const known = `"username":"system:serviceaccount:default:a"`
	first := reviewOfNewToken()
	c.want(first, known)
	c.want("GET /openid/v1/jwks", `"kid":"first"`)

	stop()
	c.want(`POST `+tokens+` {}`, `^500 .*the external signer at `+folder)
	c.want(first, known)

	serve("second")
	c.await(`POST `+tokens+` {}`, `^201 `)
	c.want(reviewOfNewToken(), known)
	c.want(first, `invalid signature`)
	c.want("GET /openid/v1/jwks", `"kid":"second"`)
}
