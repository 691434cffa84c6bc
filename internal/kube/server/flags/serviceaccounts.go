package flags

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/server"
)

func serviceAccounts(t *topic) configure {
	issuers := t.StringArray("service-account-issuer", nil, "issuer of ServiceAccount tokens; if repeated, the first issues and all are accepted")
	audiences := t.StringSlice("api-audiences", nil, "audiences that a token must have one of; by default the issuers")
	signingKey := t.String("service-account-signing-key-file", "", "`file` with the key that signs ServiceAccount tokens")
	keyFiles := t.StringArray("service-account-key-file", nil, "`file` with keys or certificates that verify ServiceAccount tokens; may be repeated")
	lookup := t.Bool("service-account-lookup", true, "refuse a legacy token whose Secret or ServiceAccount is gone")
	extend := t.Bool("service-account-extend-token-expiration", true, "let the token that a Pod is given work for a year")
	longest := t.Duration("service-account-max-token-expiration", 0, "shorten the tokens that are asked to last longer than this")
	keysURL := t.String("service-account-jwks-uri", "", "HTTPS `URL` at which others find the public keys; by default on this server")
	socket := t.String("service-account-signing-endpoint", "", "Unix `socket` of an external signer, which has the keys in place of the two flags for key files")
	t.check("service-account-issuer", func() error {
		for i, issuer := range *issuers {
			if _, err := url.Parse(issuer); issuer == "" || err != nil && strings.Contains(issuer, ":") || slices.Contains((*issuers)[:i], issuer) {
				return fmt.Errorf("%q is empty, repeated, or a malformed URL", issuer)
			}
		}
		return nil
	})
	t.check("service-account-signing-endpoint", func() error {
		return unless(*socket == "" || *signingKey == "" && len(*keyFiles) == 0, "it excludes --service-account-signing-key-file and --service-account-key-file")
	})
	t.check("service-account-max-token-expiration", func() error {
		if *longest != 0 && (*longest < time.Hour || *longest > 1<<32*time.Second) {
			return errors.New("it must be between 1 hour and 2^32 seconds")
		}
		return nil
	})
	t.check("service-account-jwks-uri", func() error {
		if parsed, err := url.Parse(*keysURL); *keysURL != "" && (err != nil || parsed.Scheme != "https") {
			return errors.New("it must be an https URL")
		}
		return nil
	})

	return func(ctx context.Context, cfg *server.Config) error {
		accounts := &cfg.Auth.ServiceAccounts
		if t.standalone && (len(*issuers) == 0 || *signingKey == "" && *socket == "") {
			return errors.New("--service-account-issuer and --service-account-signing-key-file are required")
		}
		if len(*issuers) > 0 {
			accounts.Issuers = *issuers
		}
		accounts.Audiences, accounts.KeysURL, accounts.MaxLifetime = *audiences, *keysURL, *longest
		accounts.NoLookup, accounts.NoExtension = !*lookup, !*extend
		if *socket != "" {
			signer, err := token.ConnectToSigner(ctx, *socket, cfg.Logger)
			if err != nil {
				return inFlag("service-account-signing-endpoint", err)
			}
			t.onStop(signer.Close)
			if accounts.External = signer; *longest > signer.MaxLifetime {
				return fmt.Errorf("--service-account-max-token-expiration is more than the %s that the external signer allows", signer.MaxLifetime)
			}
		}
		if *signingKey != "" {
			key, err := configfile.Load(*signingKey, keyutil.ParsePrivateKeyPEM)
			if err != nil {
				return inFlag("service-account-signing-key-file", err)
			}
			accounts.SigningKey, _ = key.(crypto.Signer) // The token authority refuses a key that can't sign.
		}
		for _, file := range *keyFiles {
			keys, err := configfile.Load(file, keyutil.ParsePublicKeysPEM)
			if err != nil {
				return inFlag("service-account-key-file", err)
			}
			for _, key := range keys {
				accounts.OtherKeys = append(accounts.OtherKeys, key)
			}
		}
		accounts.OnlyOtherKeys = t.standalone && len(*keyFiles) > 0
		if accounts.OnlyOtherKeys && accounts.SigningKey != nil && !accounts.ListsSigningKey() {
			cfg.Logger.Warn("no --service-account-key-file has the signing key, so this server refuses the tokens that it issues")
		}
		return nil
	}
}
