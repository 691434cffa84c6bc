package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"testing"

	"github.com/keelson/keelson/internal/kube/guard/auth/token"
)

// NewTokenConfig has a key of its own.
func NewTokenConfig(t testing.TB) token.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return token.Config{Issuers: []string{"https://issuer.example.com"}, SigningKey: key}
}
