package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/durable"
)

const (
	clusterCA    = "ca"
	frontProxyCA = "front-proxy-ca"
	peerCA       = "peer-ca"
	tokenKey     = "sa.key"
)

// fileNames are in the order in which they can be replaced, so that a crash in between leaves a usable folder:
// the keys that wait or are kept, then each bundle, and then the key that signs.
var fileNames = []string{
	"ca.key.next", "ca.key.previous", "peer-ca.key.next", "peer-ca.key.previous", "sa.key.next", "sa.key.previous",
	"ca.crt", "ca.key", "peer-ca.crt", "peer-ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", tokenKey,
}

// A Folder holds all the keys of a plane. Its methods are called within Locked, since a plane and a command may use it at once.
type Folder string

// Keys are what a Folder holds.
type Keys struct {
	// Cluster signs the API server's certificate and those of its clients.
	Cluster *Authority
	// FrontProxy is how aggregated servers know the API server, and Peers how the plane's machines know each other. They are
	// apart from Cluster, which signs any name for whoever may have a request approved. Peers is nil until AddPeers.
	FrontProxy, Peers *Authority
	// Token signs ServiceAccount tokens, and OtherTokens verify them too.
	Token       crypto.Signer
	OtherTokens []crypto.PublicKey
}

// Files are the contents of a Folder, by name.
type Files map[string][]byte

type authorityFiles struct{ cert, key string }

func (a authorityFiles) open() (*Authority, error) { return OpenAuthority(a.cert, a.key) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) authority(name string) authorityFiles {
	return authorityFiles{f.path(name + ".crt"), f.path(name + ".key")}
}

func (f Folder) hasPeers() bool { return exists(f.authority(peerCA).cert) }

// Locked calls use while no other caller does.
func (f Folder) Locked(use func() error) (err error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", f, err)
	}
	return use()
}

// Check fails if the cluster's authority or the key for tokens is missing, so that Open would make it. It needs no lock.
func (f Folder) Check() error { return f.need("ca.crt", "ca.key", tokenKey) }

// CheckWithPeers is Check for a plane that has had peers.
func (f Folder) CheckWithPeers() error {
	return cmp.Or(f.Check(), f.need("peer-ca.crt", "peer-ca.key"))
}

// CheckAsComplete is Check for every key of a set that has been read before.
func (f Folder) CheckAsComplete(keys *Keys) error {
	check := f.Check
	if keys.Peers != nil {
		check = f.CheckWithPeers
	}
	return cmp.Or(check(), f.need("front-proxy-ca.crt", "front-proxy-ca.key"))
}

func (f Folder) need(names ...string) error {
	for _, name := range names {
		if _, err := os.Stat(f.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// Open reads the keys, and makes those that are missing.
func (f Folder) Open() (*Keys, error) {
	keys := &Keys{}
	var opening errgroup.Group // A first start waits for the syncs of both at once.
	opening.Go(func() (err error) {
		if keys.FrontProxy, err = f.authority(frontProxyCA).open(); err == nil && f.hasPeers() {
			keys.Peers, err = f.authority(peerCA).open()
		}
		return err
	})
	opening.Go(func() (err error) {
		if keys.Cluster, err = f.authority(clusterCA).open(); err != nil {
			return err
		}
		if keys.Token, err = OpenKey(f.path(tokenKey)); err != nil {
			return err
		}
		keys.OtherTokens, err = otherKeys(f.path(tokenKey))
		return err
	})
	return keys, opening.Wait()
}

// AddPeers makes the authority of the plane's machines, unless it exists.
func (f Folder) AddPeers() error {
	_, err := f.authority(peerCA).open()
	return err
}

// Digest is the same for two sets that sign with the same keys and trust the same keys. It tells nothing secret.
func (k *Keys) Digest() string {
	hash := sha256.New()
	for _, a := range []*Authority{k.Cluster, k.FrontProxy, k.Peers} {
		if a != nil {
			for _, c := range append([]*x509.Certificate{a.cert}, a.others...) {
				hash.Write(c.RawSubjectPublicKeyInfo)
			}
		}
	}
	for _, public := range append([]crypto.PublicKey{k.Token.Public()}, k.OtherTokens...) {
		der, _ := x509.MarshalPKIXPublicKey(public) // It takes every kind that can be parsed.
		hash.Write(der)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// Files reads the files as they are.
func (f Folder) Files() (Files, error) {
	files := Files{}
	for _, name := range fileNames {
		switch content, err := os.ReadFile(f.path(name)); {
		case err == nil:
			files[name] = content
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return files, nil
}

// Install makes the folder hold these files.
func (f Folder) Install(files Files) error {
	old, err := f.Files()
	if err != nil {
		return err
	}
	for _, name := range fileNames {
		if content, wanted := files[name]; wanted && !bytes.Equal(content, old[name]) {
			if err := writeFile(f.path(name), content); err != nil {
				return err
			}
		}
	}
	for _, name := range fileNames {
		if files[name] == nil && old[name] != nil {
			if err := durable.Remove(f.path(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// MayBecome fails unless files can take the keys' place with no credential refused meanwhile: each must trust what the other
// signs with. That holds between one stage of a rotation and the next, and keeps a machine with stale keys from undoing one.
func (k *Keys) MayBecome(files Files) error {
	for name, current := range map[string]*Authority{clusterCA: k.Cluster, frontProxyCA: k.FrontProxy, peerCA: k.Peers} {
		pair, others, err := parseBundle(files[name+".crt"], files[name+".key"])
		if err != nil {
			return fmt.Errorf("%s.crt and its key: %w", name, err)
		}
		offered := &Authority{cert: pair.Leaf, key: pair.PrivateKey.(crypto.Signer), others: others}
		if current != nil && (!current.trusts(offered) || !offered.trusts(current)) {
			return fmt.Errorf("its %s.crt is more than one stage of a rotation away", name)
		}
	}
	return nil
}
