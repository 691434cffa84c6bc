package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/keelson/keelson/internal/durable"
)

// A key is rotated in three stages, so that whatever signs is already trusted, and whatever was signed still is.
// The key that will sign waits beside the one that does, and the one that did stays there until the end.
// Each stage may be run again after a crash.
const (
	nextSuffix     = ".next"
	previousSuffix = ".previous"
)

// A Rotation replaces an authority and a key for tokens together.
type Rotation struct {
	Cert, Key, TokenKey string
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// OtherKeys returns the keys that a rotation keeps beside the one at path.
func OtherKeys(path string) (keys []crypto.PublicKey, err error) {
	for _, other := range []string{path + nextSuffix, path + previousSuffix} {
		if exists(other) {
			key, err := OpenKey(other)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key.Public())
		}
	}
	return keys, nil
}

func certifies(key crypto.Signer) func(*x509.Certificate) bool {
	return func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	}
}

// Begin makes the new keys, which are trusted and don't sign yet.
func (r Rotation) Begin() error {
	if exists(r.Key+previousSuffix) || exists(r.TokenKey+previousSuffix) {
		return errors.New("the last rotation has not been finished")
	}
	current, err := OpenAuthority(r.Cert, r.Key)
	if err != nil {
		return err
	}
	key, err := OpenKey(r.Key + nextSuffix)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(current.others, certifies(key)) {
		next, err := NewAuthority(key)
		if err != nil {
			return err
		}
		if err := durable.WriteFile(r.Cert, append(current.CertPEM(), next.CertPEM()...)); err != nil {
			return err
		}
	}
	_, err = OpenKey(r.TokenKey + nextSuffix) // Last, so that it shows the stage to be complete.
	return err
}

// Switch makes the new keys sign. The old ones are still trusted.
func (r Rotation) Switch() error {
	if !exists(r.TokenKey + nextSuffix) {
		return errors.New("no new keys wait: a rotation must begin first")
	}
	if err := promote(r.Key); err != nil {
		return err
	}
	current, err := OpenAuthority(r.Cert, r.Key)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(r.Cert, current.CertPEM()); err != nil { // Other programs expect the signer first.
		return err
	}
	return promote(r.TokenKey)
}

// promote never leaves the path without a key, since a start would then make one.
func promote(path string) error {
	if !exists(path + nextSuffix) {
		return nil
	}
	next, err := os.ReadFile(path + nextSuffix)
	if err != nil {
		return err
	}
	if !exists(path + previousSuffix) {
		old, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := durable.WriteFile(path+previousSuffix, old); err != nil {
			return err
		}
	}
	if err := durable.WriteFile(path, next); err != nil {
		return err
	}
	return os.Remove(path + nextSuffix)
}

// Finish ends the trust in the old keys, and deletes them.
func (r Rotation) Finish() error {
	if exists(r.TokenKey+nextSuffix) || !exists(r.TokenKey+previousSuffix) {
		return errors.New("no old keys are left over: a rotation must switch first")
	}
	if exists(r.Key + previousSuffix) {
		current, err := OpenAuthority(r.Cert, r.Key)
		if err != nil {
			return err
		}
		old, err := OpenKey(r.Key + previousSuffix)
		if err != nil {
			return err
		}
		current.others = slices.DeleteFunc(current.others, certifies(old))
		if err := durable.WriteFile(r.Cert, current.CertPEM()); err != nil {
			return fmt.Errorf("drop the old authority: %w", err)
		}
		if err := os.Remove(r.Key + previousSuffix); err != nil {
			return err
		}
	}
	return os.Remove(r.TokenKey + previousSuffix)
}
