// Package token issues and verifies the tokens of ServiceAccounts.
//   - A signature is checked once, but the dates and the objects that a token is bound to on every use:
//     when the delete of one of them returns, the token is dead.
//   - No error holds a token.
package token

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/wake"
)

// Config holds kube-apiserver's --service-account-* settings.
type Config struct {
	// Issuers are all accepted. The first is the issuer of new tokens.
	Issuers []string
	// Audiences are the names of this API. Default: Issuers.
	Audiences []string
	// SigningKey is an RSA or ECDSA key.
	SigningKey crypto.Signer
	// Rotating, if set, has keys that may change while the server runs. SigningKey takes the place of the one that signs.
	Rotating *wake.Changing[*Keys]
	// External, if set, signs and has the keys, in place of all others.
	External *ExternalSigner
	// OtherKeys verify tokens too, as while a key is rotated.
	OtherKeys []crypto.PublicKey
	// OnlyOtherKeys keeps SigningKey from verifying tokens, unless it is among OtherKeys.
	OnlyOtherKeys bool
	// MaxLifetime, if set, shortens the tokens that are asked to last longer.
	MaxLifetime time.Duration
	// NoExtension lets the tokens that Pods are given expire when they say.
	NoExtension bool
	// NoLookup accepts a legacy token even if its Secret is gone.
	NoLookup bool
	// KeysURL is where the discovery document says that the keys are. Default: on this server.
	KeysURL string
}

// So many tokens, up to this long, are remembered as well signed. The others are checked again.
const (
	maxVerified      = 4096
	maxVerifiedBytes = 4096
)

// An Authority issues tokens and verifies them.
type Authority struct {
	cfg                Config
	issuers, audiences []string
	keySet             atomic.Pointer[keySet]

	api                            kind.API
	accounts, pods, secrets, nodes *listers.Lister[life]
	legacy                         legacyTokens
}

// claims are a token's payload.
type claims struct {
	jwt.Claims
	legacyClaims
	Kubernetes binding `json:"kubernetes.io"`
}

type binding struct {
	Namespace      string           `json:"namespace,omitempty"`
	Node           *object          `json:"node,omitempty"`
	Pod            *object          `json:"pod,omitempty"`
	Secret         *object          `json:"secret,omitempty"`
	ServiceAccount object           `json:"serviceaccount"`
	WarnAfter      *jwt.NumericDate `json:"warnafter,omitempty"`
}

type object struct {
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
}

// A life is all that a token needs to know of an object that it is bound to.
type life struct {
	uid     types.UID
	deleted *metav1.Time
}

// NewAuthority checks the keys. The authority is of use once it follows a server.
func NewAuthority(cfg Config) (*Authority, error) {
	if len(cfg.Issuers) == 0 || cfg.SigningKey == nil && cfg.Rotating == nil && cfg.External == nil {
		return nil, errors.New("ServiceAccount tokens need an issuer and a signing key")
	}
	a := &Authority{cfg: cfg, issuers: cfg.Issuers, audiences: cfg.Audiences}
	if len(a.audiences) == 0 {
		a.audiences = cfg.Issuers
	}
	if cfg.External != nil {
		a.cfg.MaxLifetime = cmp.Or(cfg.MaxLifetime, cfg.External.MaxLifetime)
	}
	set, err := cfg.newKeySet(cfg.Rotating.Get())
	if err != nil {
		return nil, err
	}
	a.keySet.Store(set)
	return a, nil
}

// sign makes a token of two sets of claims.
func sign[First, Second any](ctx context.Context, a *Authority, first First, second Second) (string, error) {
	if a.cfg.External == nil {
		return jwt.Signed(a.keys().signer).Claims(first).Claims(second).Serialize()
	}
	one, err := json.Marshal(first)
	if err != nil {
		return "", err
	}
	other, err := json.Marshal(second)
	if err != nil {
		return "", err
	}
	return a.cfg.External.sign(ctx, one, other)
}

// ListsSigningKey reports whether SigningKey is among OtherKeys.
func (cfg *Config) ListsSigningKey() bool {
	own, ok := cfg.SigningKey.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && slices.ContainsFunc(cfg.OtherKeys, own.Equal)
}

func webKey(public crypto.PublicKey) (jose.JSONWebKey, error) {
	var algorithm jose.SignatureAlgorithm
	switch key := public.(type) {
	case *rsa.PublicKey:
		algorithm = jose.RS256
	case *ecdsa.PublicKey:
		algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[key.Params().BitSize]
	}
	der, err := x509.MarshalPKIXPublicKey(public)
	if algorithm == "" || err != nil {
		return jose.JSONWebKey{}, fmt.Errorf("a ServiceAccount key is a %T: use RSA, or ECDSA on P-256, P-384 or P-521", public)
	}
	id := sha256.Sum256(der)
	return jose.JSONWebKey{Key: public, KeyID: base64.RawURLEncoding.EncodeToString(id[:]), Algorithm: string(algorithm), Use: "sig"}, nil
}

// Follow gives the authority the server whose objects tokens are bound to.
func (a *Authority) Follow(api kind.API, logger *slog.Logger) {
	a.legacy = newLegacyTokens(api, logger)
	lives := func(resource string) *listers.Lister[life] {
		return listers.New(api, corev1.SchemeGroupVersion.WithResource(resource), func(c kind.Change) (life, error) {
			meta, err := c.Metadata()
			if err != nil {
				return life{}, err
			}
			return life{meta.UID, meta.DeletionTimestamp}, nil
		})
	}
	a.api, a.accounts, a.pods, a.secrets, a.nodes = api, lives("serviceaccounts"), lives("pods"), lives("secrets"), lives("nodes")
}

// Audiences returns the names of this API.
func (a *Authority) Audiences() []string { return a.audiences }
