package aggregation

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// rereadPeriod is how often the authorities' files are looked at.
	rereadPeriod = 5 * time.Second
	clientKey    = "client-ca-file"
	// expiryGrace keeps an authority that has just expired, for machines whose clocks are behind.
	expiryGrace = 5 * time.Minute
)

var trustRef = kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}

// Trust is how an aggregated server should tell who is asking. It reads that from a ConfigMap.
type Trust struct {
	ClientCA, ProxyCA Authorities
	// RotatingClientCA, if set, adds to ClientCA. All servers of the cluster have the same, so what is no longer in it is withdrawn.
	RotatingClientCA *wake.Changing[[]byte]
	// AllowedNames are those of the proxies' certificates. The rest name the headers of an identity.
	AllowedNames, UsernameHeaders, UIDHeaders, GroupHeaders, ExtraPrefixes []string
}

// Authorities are certificates, given as they are or in a file, or both.
type Authorities struct {
	PEM  []byte
	File string
}

func (a Authorities) read() ([]*x509.Certificate, error) {
	bundle := a.PEM
	if a.File != "" {
		content, err := configfile.Read(a.File)
		if err != nil {
			return nil, err
		}
		bundle = slices.Concat(bundle, content)
	}
	if len(bundle) == 0 {
		return nil, nil
	}
	return cert.ParseCertsPEM(bundle)
}

// rereads is nil unless there is a file that could change.
func (t Trust) rereads() <-chan time.Time {
	if t.ClientCA.File == "" && t.ProxyCA.File == "" {
		return nil
	}
	return time.Tick(rereadPeriod)
}

// addTo only adds, but for what has expired or can't be read: each server of a cluster puts its own in the same ConfigMap.
func (t Trust) addTo(data map[string]string) error {
	const proxyKey = "requestheader-client-ca-file"
	for key, authorities := range map[string]Authorities{clientKey: t.ClientCA, proxyKey: t.ProxyCA} {
		own, err := authorities.read()
		if err != nil {
			return fmt.Errorf("read the authorities for %s: %w", key, err)
		}
		others, _ := cert.ParseCertsPEM([]byte(data[key]))
		bundle, err := cert.EncodeCertificates(slices.DeleteFunc(union(others, own, (*x509.Certificate).Equal), expired)...)
		if err != nil {
			return err
		}
		if data[key] = string(bundle); len(bundle) == 0 {
			delete(data, key)
		}
	}
	if data[proxyKey] == "" {
		return nil
	}
	for key, own := range map[string][]string{
		"requestheader-allowed-names": t.AllowedNames, "requestheader-username-headers": t.UsernameHeaders, "requestheader-uid-headers": t.UIDHeaders,
		"requestheader-group-headers": t.GroupHeaders, "requestheader-extra-headers-prefix": t.ExtraPrefixes,
	} {
		var others []string
		_ = json.Unmarshal([]byte(data[key]), &others)
		all := union(others, own, func(a, b string) bool { return a == b })
		encoded, err := json.Marshal(all)
		if err != nil {
			return err
		}
		if len(all) > 0 || key != "requestheader-uid-headers" {
			data[key] = string(encoded)
		}
	}
	return nil
}

func expired(c *x509.Certificate) bool { return time.Since(c.NotAfter) > expiryGrace }

// union keeps the order, and is never nil.
func union[T any](first, second []T, equal func(a, b T) bool) []T {
	all := []T{}
	for _, item := range slices.Concat(first, second) {
		if !slices.ContainsFunc(all, func(kept T) bool { return equal(kept, item) }) {
			all = append(all, item)
		}
	}
	return all
}

// publishTrust withdraws authorities once for each change of its own. If it did so at every round, two servers would take turns while a rotation reaches them.
func (a *Aggregator) publishTrust(ctx context.Context) error {
	trust, rotating := a.cfg.Trust, a.cfg.Trust.RotatingClientCA.Get()
	trust.ClientCA.PEM = slices.Concat(trust.ClientCA.PEM, rotating)
	err := a.writeTrust(ctx, trust, !bytes.Equal(rotating, a.publishedClientCA))
	if err == nil {
		a.publishedClientCA = rotating
	}
	return err
}

func (a *Aggregator) writeTrust(ctx context.Context, trust Trust, replaceClientCA bool) error {
	fill := func(c *corev1.ConfigMap) error {
		if c.Data == nil {
			c.Data = map[string]string{}
		}
		if replaceClientCA {
			delete(c.Data, clientKey)
		}
		return trust.addTo(c.Data)
	}
	_, err := kind.Update(ctx, a.parts.API, trustRef, fill)
	if !apierrors.IsNotFound(err) {
		return err
	}
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: trustRef.Namespace, Name: trustRef.Name}}
	if err := fill(fresh); err != nil {
		return err
	}
	if _, err = a.parts.API.Create(ctx, kind.Ref{Resource: trustRef.Resource}, fresh); apierrors.IsAlreadyExists(err) {
		return nil // Another server's write has started a new round.
	}
	return err
}
