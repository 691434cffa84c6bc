package operator

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/pki"
)

// tlsSecrets name a cluster's Secrets. Traffic without one is in the clear.
type tlsSecrets struct {
	Peer   api.SecretName `json:"peer,omitempty"`
	Server api.SecretName `json:"server,omitempty"`
	Client api.SecretName `json:"-"`
}

// A Secret holds <stem>.crt, <stem>.key and <stem>-ca.crt.
const (
	peerStem   = "peer"
	serverStem = "server"
	clientStem = "etcd-client"
)

func secretsOf(c *api.EtcdCluster) tlsSecrets {
	switch policy := c.Spec.TLS; {
	case policy == nil:
		return tlsSecrets{}
	case policy.Static != nil:
		return tlsSecrets{policy.Static.Member.PeerSecret, policy.Static.Member.ServerSecret, policy.Static.OperatorSecret}
	}
	name := api.SecretName(c.Name)
	return tlsSecrets{name + "-peer-tls", name + "-server-tls", name + "-client-tls"}
}

// credentials is what a round needs of a cluster's Secrets.
type credentials struct {
	client *tls.Config
	// trust changes with the members' authorities, which etcd reads only when it starts.
	trust string
	// warning says why certificates that still work will not be renewed.
	warning string
}

var errAuthorityLost = errors.New("it is gone, so nothing is renewed. Put it back or, at the cost of an outage, " +
	"delete the peer Secret and then the Pods, to get new authorities")

// loadCredentials checks the Secrets before any Pod depends on them, and renews those that are managed.
func (o *operator) loadCredentials(ctx context.Context, c *api.EtcdCluster) (creds credentials, err error) {
	if c.Spec.TLS != nil && c.Spec.TLS.Managed != nil && !c.Spec.Paused {
		if err := o.renewCertificates(ctx, c); errors.Is(err, errAuthorityLost) {
			creds.warning = err.Error()
		} else if err != nil {
			return creds, err
		}
	}
	names := secretsOf(c)
	for _, each := range []struct {
		name api.SecretName
		stem string
	}{{names.Peer, peerStem}, {names.Server, serverStem}, {names.Client, clientStem}} {
		if each.name == "" {
			continue
		}
		var secret corev1.Secret
		if err := o.live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: string(each.name)}, &secret); err != nil {
			return creds, fmt.Errorf("spec.TLS: %w", err)
		}
		authorities, roots := secret.Data[each.stem+"-ca.crt"], x509.NewCertPool()
		pair, err := tls.X509KeyPair(secret.Data[each.stem+".crt"], secret.Data[each.stem+".key"])
		if err == nil && !roots.AppendCertsFromPEM(authorities) {
			err = errors.New("it has no authority's certificate")
		}
		if err != nil {
			return creds, fmt.Errorf("spec.TLS: the Secret %s must hold %[2]s.crt, %[2]s.key and %[2]s-ca.crt: %[3]w", each.name, each.stem, err)
		}
		if each.stem == clientStem {
			creds.client = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, MinVersion: tls.VersionTLS12}
		} else {
			creds.trust += digest(string(authorities))
		}
	}
	return creds, nil
}

// renewCertificates issues what is missing or aging. Members read a new certificate at their next handshake.
// Peers have an authority of their own, so that a client's certificate does not open the peer port.
func (o *operator) renewCertificates(ctx context.Context, c *api.EtcdCluster) error {
	names := secretsOf(c)
	var peers, clients *pki.Authority
	err := o.maintainSecret(ctx, c, c.Name+"-ca", func(data map[string][]byte) (err error) {
		// New authorities would split a running cluster at once, while the old certificates have months left.
		if len(data) == 0 && c.Status.Ledger.ClusterID != "" {
			if err := o.live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: string(names.Peer)}, &corev1.Secret{}); !apierrors.IsNotFound(err) {
				return cmp.Or(err, errAuthorityLost)
			}
		}
		if peers, err = renewAuthority(data, "peer-ca"); err == nil {
			clients, err = renewAuthority(data, "client-ca")
		}
		return err
	})
	if err != nil {
		return err
	}
	hosts := []string{"localhost", "127.0.0.1", clientService(c), clientService(c) + "." + c.Namespace}
	for _, domain := range []string{".svc", ".svc.cluster.local", ".svc" + c.Spec.Pod.ClusterDomain} {
		hosts = append(hosts, "*."+c.Name+"."+c.Namespace+domain, clientService(c)+"."+c.Namespace+domain)
	}
	return errors.Join(
		o.maintainSecret(ctx, c, string(names.Peer), renewLeaf(peers, peerStem, func() (pki.Pair, error) { return peers.IssueMember(c.Name, memberHost(c, "*")) })),
		o.maintainSecret(ctx, c, string(names.Server), renewLeaf(clients, serverStem, func() (pki.Pair, error) { return clients.IssueMember(c.Name, hosts...) })),
		o.maintainSecret(ctx, c, string(names.Client), renewLeaf(clients, clientStem, func() (pki.Pair, error) { return clients.IssueClient("root") })),
	)
}

func renewAuthority(data map[string][]byte, stem string) (authority *pki.Authority, err error) {
	if data[stem+".key"] != nil {
		authority, err = pki.ParseAuthority(pki.Pair{Cert: data[stem+".crt"], Key: data[stem+".key"]})
	} else if key, keyErr := pki.NewKey(); keyErr != nil {
		err = keyErr
	} else {
		authority, err = pki.NewAuthority(key)
	}
	if err != nil {
		return nil, err
	}
	pair, err := authority.Export()
	data[stem+".crt"], data[stem+".key"] = pair.Cert, pair.Key
	return authority, err
}

func renewLeaf(authority *pki.Authority, stem string, issue func() (pki.Pair, error)) func(map[string][]byte) error {
	return func(data map[string][]byte) error {
		data[stem+"-ca.crt"] = authority.CertPEM()
		if authority.Keeps(pki.Pair{Cert: data[stem+".crt"], Key: data[stem+".key"]}) {
			return nil
		}
		pair, err := issue()
		data[stem+".crt"], data[stem+".key"] = pair.Cert, pair.Key
		return err
	}
}

// maintainSecret writes one of the cluster's own Secrets, if renew changes its data.
func (o *operator) maintainSecret(ctx context.Context, c *api.EtcdCluster, name string, renew func(map[string][]byte) error) error {
	secret := &corev1.Secret{}
	err := o.live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, secret)
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		secret.ObjectMeta = ownedMeta(c, name, partSupport)
	case err != nil:
		return err
	case !metav1.IsControlledBy(secret, c):
		return fmt.Errorf("spec.TLS.managed: the Secret %s is not this cluster's: delete it, or use spec.TLS.static", name)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	before := secret.DeepCopy()
	if err := renew(secret.Data); err != nil {
		return fmt.Errorf("spec.TLS.managed: the Secret %s: %w", name, err)
	}
	switch {
	case reflect.DeepEqual(before.Data, secret.Data):
		return nil
	case missing:
		err = o.client.Create(ctx, secret)
	default:
		err = o.client.Update(ctx, secret)
	}
	if err == nil {
		o.announce(ctx, c, corev1.EventTypeNormal, "CertificateIssued", "wrote the Secret "+name)
	}
	return err
}
