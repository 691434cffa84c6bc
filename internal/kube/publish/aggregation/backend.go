package aggregation

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/transport"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/proxy"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// A backend that fails is asked again after firstRetry, and then ever less often, up to checkPeriod.
	firstRetry  = 100 * time.Millisecond
	checkPeriod = 30 * time.Second
	// maxDocumentBytes bounds a backend's discovery or OpenAPI document.
	maxDocumentBytes = 32 << 20
)

// A backend is one spec of a remote APIService. A changed spec gives a new one.
type backend struct {
	*Aggregator
	name string
	uid  types.UID
	spec registrationv1.APIServiceSpec
	// The check of availability doesn't verify the certificate, as on kube-apiserver, since the bundle is often filled in later.
	verified, unverified *proxy.Link

	available atomic.Bool // what the stored condition says
	changed   wake.Signal // its Service or endpoints have
	stop      context.CancelFunc
	// delegation is guarded by the aggregator's mu, and only run changes it.
	delegation kind.Delegation
}

func compareBackends(a, b *backend) int { return cmp.Compare(a.name, b.name) }

// startBackend keeps what previous had published, if there is one, so that a new CA bundle doesn't empty discovery.
func (a *Aggregator) startBackend(s *apiService, previous *backend) *backend {
	trust := &tls.Config{
		ServerName:           s.Spec.Service.Name + "." + s.Spec.Service.Namespace + ".svc",
		InsecureSkipVerify:   s.Spec.InsecureSkipTLSVerify,
		GetClientCertificate: a.cfg.Certificate,
	}
	if len(s.Spec.CABundle) > 0 {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM(s.Spec.CABundle) // A bundle with no certificate trusts no one.
	}
	anyServer := trust.Clone()
	anyServer.InsecureSkipVerify = true
	b := &backend{
		Aggregator: a, name: s.Name, uid: s.UID, spec: s.Spec, changed: wake.New(),
		verified: proxy.NewLink(a.parts.Dial, trust), unverified: proxy.NewLink(a.parts.Dial, anyServer),
		delegation: kind.Delegation{GroupVersion: schema.GroupVersion{Group: s.Spec.Group, Version: s.Spec.Version}, Stale: true},
	}
	if previous != nil {
		b.delegation = previous.delegation
	}
	b.delegation.GroupPriority, b.delegation.VersionPriority = s.Spec.GroupPriorityMinimum, s.Spec.VersionPriority
	b.available.Store(helper.IsAPIServiceConditionTrue(s, registrationv1.Available))
	var ctx context.Context
	if ctx, b.stop = context.WithCancel(a.ctx); !a.parts.Offline {
		a.running.Go(func() { b.run(ctx) })
	}
	return b
}

// run logs a failure only when the backend was well before.
func (b *backend) run(ctx context.Context) {
	defer b.verified.CloseIdle()
	defer b.unverified.CloseIdle()
	var v2, v3 fetched
	for pause, failing := firstRetry, false; ; {
		err := b.check(ctx)
		if err == nil {
			err = b.refreshOpenAPI(ctx, &v2, &v3)
		}
		switch {
		case err == nil:
			pause = checkPeriod
		case !failing && ctx.Err() == nil:
			b.parts.Logger.Warn("an aggregated server isn't fully available", "apiService", b.name, "err", err)
			pause = firstRetry
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-b.changed:
			pause = firstRetry
		case <-time.After(pause):
			pause = min(2*pause, checkPeriod)
		}
	}
}

// publish changes what discovery and OpenAPI say of the backend.
func (b *backend) publish(change func(*kind.Delegation)) {
	next := b.delegation
	if change(&next); !reflect.DeepEqual(next, b.delegation) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.delegation = next
		b.outdateCatalog()
	}
}

func (b *backend) root() string { return "/apis/" + b.spec.Group + "/" + b.spec.Version }

func (b *backend) endpoint() (*url.URL, error) {
	service := b.spec.Service
	return b.parts.Resolver.ResolveEndpoint(service.Namespace, service.Name, *service.Port)
}

// An answer is a response that has been read.
type answer struct {
	code   int
	header http.Header
	body   []byte
}

// get asks in the aggregator's own name. An answer other than a success or 304 comes with an error.
func (b *backend) get(ctx context.Context, link *proxy.Link, path string, header http.Header) (answer, error) {
	target, err := b.endpoint()
	if err != nil {
		return answer{}, err
	}
	target.Path = path
	transport.SetAuthProxyHeaders(&http.Request{Header: header}, "system:kube-aggregator", "", []string{user.SystemPrivilegedGroup}, nil)
	response, err := link.Get(ctx, target, header)
	if err != nil {
		return answer{}, fmt.Errorf("failing or missing response from %v: %w", target, err)
	}
	defer func() { _ = response.Body.Close() }()
	got := answer{code: response.StatusCode, header: response.Header}
	if got.code >= http.StatusMultipleChoices && got.code != http.StatusNotModified {
		return got, fmt.Errorf("failing or missing response from %v: bad status from %v: %d", target, target, got.code)
	}
	if got.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocumentBytes)); err != nil {
		return got, fmt.Errorf("read %v, which may hold up to %d MiB: %w", target, maxDocumentBytes>>20, err)
	}
	return got, nil
}
