package token

import (
	"cmp"
	"crypto"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"k8s.io/utils/lru"
)

// Keys are those in force at one stage of a rotation.
type Keys struct {
	Signing crypto.Signer
	// Others only verify.
	Others []crypto.PublicKey
}

// A keySet is the keys, ready for use. It holds the tokens that they have verified, so that a rotation forgets those too.
type keySet struct {
	source   *Keys
	signer   jose.Signer
	public   []jose.JSONWebKey
	verified *lru.Cache // From a token to its *claims.
}

func (cfg *Config) newKeySet(source *Keys) (*keySet, error) {
	set, rotating := &keySet{source: source, verified: lru.New(maxVerified)}, cmp.Or(source, &Keys{})
	if cfg.External != nil {
		return set, nil
	}
	signing := cmp.Or(cfg.SigningKey, rotating.Signing)
	for _, public := range slices.Concat([]crypto.PublicKey{signing.Public()}, rotating.Others, cfg.OtherKeys) {
		key, err := webKey(public)
		if err != nil {
			return nil, err
		}
		if indexOfKey(set.public, key.KeyID) < 0 {
			set.public = append(set.public, key)
		}
	}
	private := set.public[0]
	private.Key = signing
	if cfg.OnlyOtherKeys && !cfg.ListsSigningKey() {
		set.public = set.public[1:]
	}
	var err error
	if set.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(private.Algorithm), Key: private}, nil); err != nil {
		return nil, fmt.Errorf("use the ServiceAccount signing key: %w", err)
	}
	return set, nil
}

// Check fails unless tokens can be signed and verified with the keys.
func (k *Keys) Check() error {
	_, err := new(Config).newKeySet(k)
	return err
}

func (a *Authority) keys() *keySet {
	set, source := a.keySet.Load(), a.cfg.Rotating.Get()
	if source != set.source {
		if fresh, err := a.cfg.newKeySet(source); err == nil { // They have passed Check.
			a.keySet.Store(fresh)
			return fresh
		}
	}
	return set
}
