package flags

import (
	"context"
	"crypto"
	"crypto/x509"
	"errors"

	"k8s.io/apiserver/pkg/authentication/token/tokenfile"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/kube/server"
)

func authentication(t *topic) configure {
	anonymous := t.Bool("anonymous-auth", true, "take a request without credentials to be from system:anonymous")
	clientCA := t.String("client-ca-file", "", "`file` with the signers of client certificates")
	tokenFile := t.String("token-auth-file", "", "CSV `file` of static tokens")
	issuers := t.StringArray("service-account-issuer", nil, "issuer of ServiceAccount tokens; if repeated, the first issues and all are accepted")
	audiences := t.StringSlice("api-audiences", nil, "audiences that a token must have one of; by default the issuers")
	signingKey := t.String("service-account-signing-key-file", "", "`file` with the key that signs ServiceAccount tokens")
	keyFiles := t.StringArray("service-account-key-file", nil, "`file` with keys or certificates that verify ServiceAccount tokens; may be repeated")

	const reason = "not built"
	t.refuseUnless("false", reason, boolean, "enable-bootstrap-token-auth")
	t.refuseUnless("true", reason, boolean, "service-account-extend-token-expiration", "service-account-lookup")
	t.refuse(reason, duration, "service-account-max-token-expiration", "authentication-token-webhook-cache-ttl")
	t.refuse(reason, text, "authentication-config", "authentication-token-webhook-config-file", "authentication-token-webhook-version",
		"oidc-ca-file", "oidc-client-id", "oidc-groups-claim", "oidc-groups-prefix", "oidc-issuer-url", "oidc-required-claim",
		"oidc-signing-algs", "oidc-username-claim", "oidc-username-prefix",
		"requestheader-allowed-names", "requestheader-client-ca-file", "requestheader-extra-headers-prefix",
		"requestheader-group-headers", "requestheader-uid-headers", "requestheader-username-headers",
		"service-account-jwks-uri", "service-account-signing-endpoint")

	return func(_ context.Context, cfg *server.Config) error {
		cfg.Auth.NoAnonymous = !*anonymous
		if *clientCA != "" {
			signers, err := certutil.CertsFromFile(*clientCA)
			if err != nil {
				return inFlag("client-ca-file", err)
			}
			pool := x509.NewCertPool()
			if cfg.Auth.ClientCAs != nil {
				pool = cfg.Auth.ClientCAs().Clone()
			}
			for _, signer := range signers {
				pool.AddCert(signer)
			}
			cfg.Auth.ClientCAs = func() *x509.CertPool { return pool }
		}
		if *tokenFile != "" {
			tokens, err := tokenfile.NewCSV(*tokenFile)
			if err != nil {
				return inFlag("token-auth-file", err)
			}
			cfg.Auth.Tokens = append(cfg.Auth.Tokens, tokens)
		}

		accounts := &cfg.Auth.ServiceAccounts
		if t.standalone && (len(*issuers) == 0 || *signingKey == "") {
			return errors.New("--service-account-issuer and --service-account-signing-key-file are required")
		}
		if len(*issuers) > 0 {
			accounts.Issuers = *issuers
		}
		accounts.Audiences = *audiences
		if *signingKey != "" {
			key, err := keyutil.PrivateKeyFromFile(*signingKey)
			if err != nil {
				return inFlag("service-account-signing-key-file", err)
			}
			accounts.SigningKey, _ = key.(crypto.Signer) // The token authority refuses a key that can't sign.
		}
		for _, file := range *keyFiles {
			keys, err := keyutil.PublicKeysFromFile(file)
			if err != nil {
				return inFlag("service-account-key-file", err)
			}
			for _, key := range keys {
				accounts.OtherKeys = append(accounts.OtherKeys, key)
			}
		}
		return nil
	}
}
