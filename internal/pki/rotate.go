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

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// otherKeys returns the keys that a rotation keeps beside the one at path.
func otherKeys(path string) (keys []crypto.PublicKey, err error) {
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

// rotated returns the authorities that a rotation replaces together with the key for tokens.
func (f Folder) rotated() []authorityFiles {
	if f.hasPeers() {
		return []authorityFiles{f.authority(clusterCA), f.authority(peerCA)}
	}
	return []authorityFiles{f.authority(clusterCA)}
}

// Begin makes the new keys, which are trusted and don't sign yet.
func (f Folder) Begin() error {
	if exists(f.authority(clusterCA).key+previousSuffix) || exists(f.path(tokenKey+previousSuffix)) {
		return errors.New("the last rotation has not been finished")
	}
	for _, a := range f.rotated() {
		if err := a.addNext(); err != nil {
			return err
		}
	}
	_, err := OpenKey(f.path(tokenKey + nextSuffix)) // Last, so that it shows the stage to be complete.
	return err
}

func (a authorityFiles) addNext() error {
	current, err := a.open()
	if err != nil {
		return err
	}
	key, err := OpenKey(a.key + nextSuffix)
	if err != nil || slices.ContainsFunc(current.others, certifies(key)) {
		return err
	}
	next, err := NewAuthority(key)
	if err != nil {
		return err
	}
	return writeFile(a.cert, append(current.CertPEM(), next.CertPEM()...))
}

// Switch makes the new keys sign. The old ones are still trusted.
func (f Folder) Switch() error {
	if !exists(f.path(tokenKey + nextSuffix)) {
		return errors.New("no new keys wait: a rotation must begin first")
	}
	for _, a := range f.rotated() {
		if err := promote(a.key); err != nil {
			return err
		}
		current, err := a.open()
		if err != nil {
			return err
		}
		if err := writeFile(a.cert, current.CertPEM()); err != nil { // Other programs expect the signer first.
			return err
		}
	}
	return promote(f.path(tokenKey))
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
		if err := writeFile(path+previousSuffix, old); err != nil {
			return err
		}
	}
	if err := writeFile(path, next); err != nil {
		return err
	}
	return durable.Remove(path + nextSuffix)
}

// Finish ends the trust in the old keys, and deletes them.
func (f Folder) Finish() error {
	if exists(f.path(tokenKey+nextSuffix)) || !exists(f.path(tokenKey+previousSuffix)) {
		return errors.New("no old keys are left over: a rotation must switch first")
	}
	for _, a := range f.rotated() {
		if err := a.dropPrevious(); err != nil {
			return fmt.Errorf("drop the old authority: %w", err)
		}
	}
	return durable.Remove(f.path(tokenKey + previousSuffix))
}

func (a authorityFiles) dropPrevious() error {
	if !exists(a.key + previousSuffix) {
		return nil
	}
	current, err := a.open()
	if err != nil {
		return err
	}
	old, err := OpenKey(a.key + previousSuffix)
	if err != nil {
		return err
	}
	current.others = slices.DeleteFunc(current.others, certifies(old))
	if err := writeFile(a.cert, current.CertPEM()); err != nil {
		return err
	}
	return durable.Remove(a.key + previousSuffix)
}
