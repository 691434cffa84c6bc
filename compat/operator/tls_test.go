//go:build rig

package operator_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/pki"
)

func secretData(stem string, pair pki.Pair, authority *pki.Authority) map[string][]byte {
	return map[string][]byte{stem + ".crt": pair.Cert, stem + ".key": pair.Key, stem + "-ca.crt": authority.CertPEM()}
}

func TestStaticTLS(t *testing.T) {
	onBothEngines(t, "cluster.yaml", func(c *cluster) {
		ours, other := must.Get(pki.NewAuthority(must.Get(pki.NewKey()))), must.Get(pki.NewAuthority(must.Get(pki.NewKey())))
		members, service := "*.example."+c.Namespace+".svc", "example-client."+c.Namespace+".svc.cluster.local"
		for name, data := range map[string]map[string][]byte{
			"peer":               secretData("peer", must.Get(ours.IssueMember("peer", members)), ours),
			"server":             secretData("server", must.Get(ours.IssueMember("server", members, service)), ours),
			"example-client-tls": secretData("etcd-client", must.Get(ours.IssueClient("operator")), ours),
			"stranger":           secretData("etcd-client", must.Get(other.IssueClient("operator")), other),
		} {
			must.Do(kube().Create(c.Context(), &corev1.Secret{ObjectMeta: c.meta(name), Data: data}))
		}
		c.Spec.Size = 2
		c.Spec.TLS = &api.TLSPolicy{Static: &api.StaticTLS{Member: api.MemberSecrets{PeerSecret: "peer", ServerSecret: "server"}, OperatorSecret: "stranger"}}
		must.Do(kube().Create(c.Context(), &c.EtcdCluster))
		c.await("a wrong Secret to be reported", func() bool { return strings.Contains(c.condition(api.Ready).Message, "unknown authority") })
		c.patch(`{"TLS": {"static": {"operatorSecret": "example-client-tls"}}}`)
		c.awaitReady("the right Secret")
		c.await("a backup", func() bool { return c.Status.LastBackup != nil })
		c.startWriter().check()
	})
}

func (c *cluster) secret(name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: c.meta(name)}
	if !c.refresh(secret) {
		c.Fatalf("there is no Secret %s", name)
	}
	return secret
}

func (c *cluster) keyPair(secret, stem string) tls.Certificate {
	data := c.secret(secret).Data
	return must.Get(tls.X509KeyPair(data[stem+".crt"], data[stem+".key"]))
}

// age makes a managed certificate eleven months old.
func (c *cluster) age(name, stem, authority string) {
	secret, leaf, signer := c.secret(name), c.keyPair(name, stem).Leaf, c.keyPair("example-ca", authority)
	leaf.NotBefore, leaf.NotAfter = time.Now().AddDate(0, -11, 0), time.Now().AddDate(0, 1, 0)
	signed := must.Get(x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, leaf.PublicKey, signer.PrivateKey))
	secret.Data[stem+".crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	must.Do(kube().Update(c.Context(), secret))
	c.await(name+" to be renewed", func() bool { return c.keyPair(name, stem).Leaf.NotAfter.After(time.Now().AddDate(0, 11, 0)) })
}

// presents reports whether a member's port shows the certificate that a Secret holds.
func (c *cluster) presents(member, port, secret, stem string) bool {
	pair := c.keyPair(secret, stem)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: member + ".example." + c.Namespace + ".svc"}
	config.RootCAs.AppendCertsFromPEM(c.secret(secret).Data[stem+"-ca.crt"])
	conn := must.Get(tls.Dial("tcp", c.pod(member).Status.PodIP+":"+port, config))
	defer func() { _ = conn.Close() }()
	return bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, pair.Leaf.Raw)
}

func TestRenewal(t *testing.T) {
	onBothEngines(t, "cluster-tls-s3.yaml", func(c *cluster) {
		c.Spec.Size, c.Spec.Backup = 2, nil
		c.create()
		w, members := c.startWriter(), c.Status.Members.Ready
		c.age("example-peer-tls", "peer", "peer-ca")
		c.age("example-server-tls", "server", "client-ca")
		c.age("example-client-tls", "etcd-client", "client-ca")
		// kubelet would refresh the files within two minutes. A change to the Pod makes it do so now.
		run(c.T, "kubectl", "annotate", "-n", c.Namespace, "pods", "-l", "app=etcd", "refresh=now")
		for _, member := range members {
			c.await(member+" to present the new certificates", func() bool {
				return c.presents(member, "2379", "example-server-tls", "server") && c.presents(member, "2380", "example-peer-tls", "peer")
			})
			if restarts := c.pod(member).Status.ContainerStatuses[0].RestartCount; restarts > 0 {
				c.Errorf("%s was restarted %d times", member, restarts)
			}
		}
		w.check()
		c.awaitReady("the renewal")
		c.wantMembers(members)
	})
}
