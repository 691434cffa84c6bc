package token

import (
	"crypto"
	"testing"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

func TestASigningKeyVerifiesOnlyIfItIsListed(t *testing.T) {
	signing, other := must.Get(pki.NewKey()), must.Get(pki.NewKey())
	for name, c := range map[string]struct {
		cfg  Config
		want bool
	}{
		"no list is given": {Config{}, true},
		"it is listed":     {Config{OnlyOtherKeys: true, OtherKeys: []crypto.PublicKey{other.Public(), signing.Public()}}, true},
		"it isn't listed":  {Config{OnlyOtherKeys: true, OtherKeys: []crypto.PublicKey{other.Public()}}, false},
	} {
		c.cfg.Issuers, c.cfg.SigningKey = []string{"issuer"}, signing
		a := must.Get(NewAuthority(c.cfg))
		signed := must.Get(must.Get(a.keys().signer.Sign([]byte(`{"iss":"issuer"}`))).CompactSerialize())
		if claims, err := a.open(signed); (claims != nil) != c.want {
			t.Errorf("%s: got %v and %v", name, claims, err)
		}
	}
}
