package up

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// kubeletClientName is kubeadm's name for the certificate that kubelets are shown.
	kubeletClientName = "kube-apiserver-kubelet-client"
	// rereadPeriod is how often the keys' files are looked at, and renewalPeriod how often the administrator's certificate is.
	rereadPeriod  = time.Second
	renewalPeriod = 24 * time.Hour
	// digestFile names the keys that the plane has in force, so that keelson rotate can wait for it.
	digestFile = "KEYS"
	// signerFile is for the controller manager, which takes no bundle for signing.
	signerFile = "pki/ca-signer.crt"
)

// A keyring keeps the keys in a plane's folder in force while they change.
type keyring struct {
	wake.Changing[*stage]
	// bundle and tokens are parts of the stage, for the server.
	bundle wake.Changing[[]byte]
	tokens wake.Changing[*token.Keys]

	folder pki.Folder
	// names go into the serving certificate.
	names []string
}

// A stage is the keys as they were read once, with all that is made of them.
type stage struct {
	*pki.Keys
	files   pki.Files
	clients *x509.CertPool
	serving func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	kubelet func(*tls.CertificateRequestInfo) (*tls.Certificate, error)
}

func (r *keyring) open() error { return r.folder.Locked(r.load) }

func tokenKeys(keys *pki.Keys) *token.Keys {
	return &token.Keys{Signing: keys.Token, Others: keys.OtherTokens}
}

// load is called with the folder locked.
func (r *keyring) load() error {
	keys, err := r.folder.Open()
	if err != nil {
		return err
	}
	files, err := r.folder.Files()
	tokens := tokenKeys(keys)
	if err := errors.Join(err, tokens.Check()); err != nil {
		return err
	}
	r.Set(&stage{
		Keys: keys, files: files, clients: keys.Cluster.Pool(),
		serving: keys.Cluster.Serving(r.names...), kubelet: keys.Cluster.Client(kubeletClientName, user.SystemPrivilegedGroup),
	})
	r.tokens.Set(tokens)
	r.bundle.Set(keys.Cluster.CertPEM())
	return nil
}

// reread puts changed files in force. Unlike a start, it makes no key in the place of one that has gone.
func (r *keyring) reread() error {
	return r.folder.Locked(func() error {
		files, err := r.folder.Files()
		current := r.Get()
		if err != nil || maps.EqualFunc(files, current.files, bytes.Equal) {
			return err
		}
		if err := r.folder.CheckAsComplete(current.Keys); err != nil {
			return err
		}
		return r.load()
	})
}

// accept puts another machine's keys in force.
func (r *keyring) accept(files pki.Files) error {
	return r.folder.Locked(func() error {
		if err := r.Get().MayBecome(files); err != nil {
			return err
		}
		if err := r.folder.Install(files); err != nil {
			return err
		}
		return r.load()
	})
}

func (r *keyring) forKubelets(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return r.Get().kubelet(request)
}

// followKeys looks for new keys until ctx ends, and keeps the kubeconfig up to date. Announce is told of each change.
func (p *plane) followKeys(ctx context.Context, replaced <-chan struct{}, announce func(*stage)) {
	var complaint string
	for rereads, renewals := time.Tick(rereadPeriod), time.Tick(renewalPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-rereads:
			if err := p.keys.reread(); err == nil {
				complaint = ""
			} else if err.Error() != complaint {
				complaint = err.Error()
				p.logger.Error("the changed keys can't be used, so the last good ones stay in force", "error", err)
			}
			continue
		case <-replaced:
			p.logger.Info("changed keys are in force")
		case <-renewals:
		}
		var keys *stage
		keys, replaced = p.keys.Watch()
		if err := refreshKubeconfig(p.dir.join(kubeconfigFile), p.endpoint.url, keys.Cluster, newAdminKey, p.logger); err != nil {
			p.logger.Warn("the kubeconfig can't be renewed", "error", err)
		}
		announce(keys)
	}
}

// announce tells others of the keys. Nothing that fails here stops the plane, since its clients must be served all the same.
func (p *plane) announce(ctx context.Context, keys *stage, cfg *server.Config, joinable bool) {
	if joinable {
		if err := errors.Join(p.writeSigner(keys.Cluster), p.prepareJoining(ctx, p.dir.join(kubeconfigFile), cfg)); err != nil {
			p.logger.Warn("kubeadm join may fail, since what it needs can't be written", "error", err)
		}
	}
	if err := os.WriteFile(p.dir.join(digestFile), []byte(keys.Digest()), 0o600); err != nil {
		p.logger.Warn("keelson rotate won't learn that the keys are in force", "error", err)
	}
}

func (p *plane) writeSigner(authority *pki.Authority) error {
	if old, _ := os.ReadFile(p.dir.join(signerFile)); bytes.Equal(old, authority.SignerPEM()) { // One that can't be read is replaced.
		return nil
	}
	return durable.WriteFile(p.dir.join(signerFile), authority.SignerPEM())
}
