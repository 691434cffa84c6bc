package etcdapi

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/auth"
)

// Check reports what is wrong with the options, so that a start can fail before it has touched any data.
func (o AuthOptions) Check() error {
	_, err := parseTokenFlag(o.Token)
	return err
}

func newTokens(member *store.Member, o AuthOptions) (tokens, error) {
	signed, err := parseTokenFlag(o.Token)
	if signed != nil || err != nil {
		return signed, err
	}
	member.SetTokenTTL(o.TokenTTL)
	return simpleTokens{member}, nil
}

// simpleTokens are random, and every member notes them.
type simpleTokens struct{ member *store.Member }

func (t simpleTokens) issue(ctx context.Context, user string, checkedAt uint64) (string, error) {
	return t.member.LogIn(ctx, user, checkedAt)
}

func (t simpleTokens) verify(ctx context.Context, token string) (auth.Caller, bool) {
	user, ok := t.member.UserOf(ctx, token)
	return auth.Caller{Client: true, User: user}, ok
}

// signedTokens are JWTs with etcd's claims, so that each accepts the other's.
type signedTokens struct {
	method          jwt.SigningMethod
	private, public any // Of the types that the method takes. Without private, tokens are only verified.
	ttl             time.Duration
}

type claims struct {
	User     string `json:"username"`
	Revision uint64 `json:"revision"`
	jwt.RegisteredClaims
}

func (t *signedTokens) issue(_ context.Context, user string, checkedAt uint64) (string, error) {
	if t.private == nil {
		return "", errors.New("auth: token signing attempted with verify-only key")
	}
	expiry := jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(t.ttl))}
	return jwt.NewWithClaims(t.method, claims{user, checkedAt, expiry}).SignedString(t.private)
}

func (t *signedTokens) verify(_ context.Context, token string) (auth.Caller, bool) {
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return t.public, nil }, jwt.WithValidMethods([]string{t.method.Alg()}))
	return auth.Caller{Client: true, User: c.User, Revision: c.Revision}, err == nil && c.User != "" && c.Revision != 0
}

// parseTokenFlag returns nil for simple tokens.
func parseTokenFlag(flag string) (t *signedTokens, err error) {
	switch kind, options, _ := strings.Cut(flag, ","); kind {
	case "", "simple":
	case "jwt":
		t, err = parseJWTOptions(options)
	default:
		err = fmt.Errorf("%q is neither simple nor jwt", kind)
	}
	if err != nil {
		return nil, fmt.Errorf("--auth-token: %w", err)
	}
	return t, nil
}

func parseJWTOptions(list string) (t *signedTokens, err error) {
	options := map[string]string{}
	for option := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(option, "=")
		if options[name] != "" || !slices.Contains([]string{"sign-method", "priv-key", "pub-key", "ttl"}, name) {
			return nil, fmt.Errorf("jwt takes each of sign-method, priv-key, pub-key and ttl at most once, not %q", name)
		}
		options[name] = value
	}
	t = &signedTokens{method: jwt.GetSigningMethod(options["sign-method"]), ttl: auth.DefaultTokenTTL}
	if ttl := options["ttl"]; ttl != "" {
		if t.ttl, err = time.ParseDuration(ttl); err != nil {
			return nil, err
		}
	}
	private, public := options["priv-key"], options["pub-key"]
	switch t.method.(type) {
	case *jwt.SigningMethodRSA, *jwt.SigningMethodRSAPSS:
		t.private, t.public, err = loadPair(private, public, jwt.ParseRSAPrivateKeyFromPEM, jwt.ParseRSAPublicKeyFromPEM)
	case *jwt.SigningMethodECDSA:
		t.private, t.public, err = loadPair(private, public, jwt.ParseECPrivateKeyFromPEM, jwt.ParseECPublicKeyFromPEM)
	case *jwt.SigningMethodEd25519:
		t.private, t.public, err = loadPair(private, public, jwt.ParseEdPrivateKeyFromPEM, jwt.ParseEdPublicKeyFromPEM)
	case *jwt.SigningMethodHMAC:
		t.private, err = loadKey(private, func(secret []byte) ([]byte, error) { return secret, nil })
		t.public = t.private
	default:
		return nil, fmt.Errorf("sign-method is %q: use one such as RS256, PS256, ES256, EdDSA or HS256", options["sign-method"])
	}
	if err == nil && t.public == nil {
		err = errors.New("jwt needs priv-key, or pub-key to verify only")
	}
	return t, err
}

func loadPair[Private, Public any](privatePath, publicPath string, parsePrivate func([]byte) (Private, error), parsePublic func([]byte) (Public, error)) (private, public any, err error) {
	if public, err = loadKey(publicPath, parsePublic); err != nil {
		return nil, nil, err
	}
	if private, err = loadKey(privatePath, parsePrivate); err != nil || private == nil {
		return nil, public, err
	}
	own := private.(crypto.Signer).Public()
	if public != nil && !own.(interface{ Equal(crypto.PublicKey) bool }).Equal(public) {
		return nil, nil, fmt.Errorf("%s is not the public key of %s", publicPath, privatePath)
	}
	return private, own, nil
}

// loadKey returns nil if there is no path.
func loadKey[Key any](path string, parse func([]byte) (Key, error)) (any, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(content) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	key, err := parse(bytes.TrimPrefix(content, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
