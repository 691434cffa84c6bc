package aggregation

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/aggregator"
	"k8s.io/kube-openapi/pkg/openapiconv"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	jsonType       = "application/json"
	openAPITimeout = 30 * time.Second
)

// refreshDiscovery keeps the last resources if it fails, and marks them stale.
func (b *backend) refreshDiscovery(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	resources, err := b.aggregatedResources(ctx)
	if err != nil {
		resources, err = b.classicResources(ctx)
	}
	b.publish(func(d *kind.Delegation) {
		if d.Stale = err != nil; err == nil {
			d.Resources = resources
		}
	})
	return err
}

func (b *backend) aggregatedResources(ctx context.Context) ([]apidiscoveryv2.APIResourceDiscovery, error) {
	got, err := b.get(ctx, b.verified, "/apis", http.Header{"Accept": {discovery.AcceptV2}})
	if err != nil {
		return nil, err
	}
	var list apidiscoveryv2.APIGroupDiscoveryList
	if err := json.Unmarshal(got.body, &list); err != nil {
		return nil, err
	}
	for _, group := range list.Items {
		for _, version := range group.Versions {
			if group.Name == b.spec.Group && version.Version == b.spec.Version {
				return version.Resources, nil
			}
		}
	}
	return nil, errors.New("aggregated discovery lacks the version")
}

func (b *backend) classicResources(ctx context.Context) ([]apidiscoveryv2.APIResourceDiscovery, error) {
	got, err := b.get(ctx, b.verified, b.root(), http.Header{"Accept": {jsonType}})
	if err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(got.body, &list); err != nil {
		return nil, fmt.Errorf("read %s: %w", b.root(), err)
	}
	return endpoints.ConvertGroupVersionIntoToDiscovery(list.APIResources)
}

// fetched is the last copy of a document that a backend may have.
type fetched struct {
	etag string
	kind.Document
}

func documentOf(encoded []byte) kind.Document {
	return kind.Document{JSON: encoded, Hash: fmt.Sprintf("%X", sha256.Sum256(encoded))}
}

// refresh keeps what reduce makes of the document. After a failure the last copy stays.
func (f *fetched) refresh(ctx context.Context, b *backend, path string, reduce func([]byte) ([]byte, error)) error {
	header := http.Header{"Accept": {jsonType}}
	if f.etag != "" {
		header.Set("If-None-Match", f.etag)
	}
	got, err := b.get(ctx, b.verified, path, header)
	if got.code == http.StatusNotFound {
		*f = fetched{}
		return nil
	}
	if err != nil || got.code == http.StatusNotModified {
		return err
	}
	reduced, err := reduce(got.body)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	*f = fetched{got.header.Get("ETag"), documentOf(reduced)}
	return nil
}

// refreshOpenAPI derives version 3 from version 2 for a server that has only that.
func (b *backend) refreshOpenAPI(ctx context.Context, v2, v3 *fetched) error {
	ctx, cancel := context.WithTimeout(ctx, openAPITimeout)
	defer cancel()
	var derived []byte
	err := errors.Join(
		v2.refresh(ctx, b, "/openapi/v2", func(whole []byte) (own []byte, err error) {
			own, derived, err = narrowV2(whole, b.root()+"/")
			return own, err
		}),
		v3.refresh(ctx, b, "/openapi/v3"+b.root(), func(whole []byte) ([]byte, error) { return json.Marshal(json.RawMessage(whole)) }),
	)
	b.publish(func(d *kind.Delegation) {
		d.OpenAPIV2 = v2.Document
		switch {
		case v3.JSON != nil || v2.JSON == nil:
			d.OpenAPIV3 = v3.Document
		case derived != nil:
			d.OpenAPIV3 = documentOf(derived)
		}
	})
	return err
}

// narrowV2 keeps the paths with a prefix, and what they refer to.
func narrowV2(whole []byte, prefix string) (v2, v3 []byte, err error) {
	// The library trusts a document's shape, and no backend may end this server.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the document is malformed: %v", cause)
		}
	}()
	var doc spec.Swagger
	if err := doc.UnmarshalJSON(whole); err != nil {
		return nil, nil, err
	}
	own := aggregator.FilterSpecByPathsWithoutSideEffects(&doc, []string{prefix})
	if v2, err = own.MarshalJSON(); err != nil {
		return nil, nil, err
	}
	v3, err = openapiconv.ConvertV2ToV3(own).MarshalJSON()
	return v2, v3, err
}
