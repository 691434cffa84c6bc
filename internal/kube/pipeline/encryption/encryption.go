// Package encryption turns an EncryptionConfiguration into what encrypts objects at rest, in kube-apiserver's formats.
//   - A changed file takes effect only if it is valid and its key services answer. Until then the last good one stays.
//   - No error quotes the file.
package encryption

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/configfile"
)

// reloadEvery is a period of its own, since no request should wait while a new key service is tried.
const reloadEvery = 2 * time.Second

// Keys encrypt and decrypt objects, until the context that they were loaded with ends.
type Keys struct {
	// For returns nil for a resource that is stored in the clear.
	For func(schema.GroupResource) value.Transformer
	// Checks fail while a key service is out of order.
	Checks []healthz.HealthChecker
}

// Load reads a file once.
func Load(ctx context.Context, path string) (*Keys, error) {
	loaded, err := configfile.Load(path, func(content []byte) (*encryptionconfig.EncryptionConfiguration, error) {
		return build(ctx, path, content, false)
	})
	if err != nil {
		return nil, err
	}
	rules := loaded.Transformers
	return &Keys{Checks: loaded.HealthChecks, For: func(r schema.GroupResource) value.Transformer {
		if rules[r] == nil && rules[schema.GroupResource{Group: r.Group, Resource: "*"}] == nil && rules[schema.GroupResource{Group: "*", Resource: "*"}] == nil {
			return nil
		}
		return encryptionconfig.StaticTransformers(rules).TransformerForResource(r)
	}}, nil
}

// Follow reads a file, and again whenever it changes.
func Follow(ctx context.Context, path string, logger *slog.Logger) (*Keys, error) {
	var keys *encryptionconfig.DynamicTransformers
	check, err := configfile.Follow(path, logger, func(content []byte) (struct{}, error) {
		lifetime, stop := context.WithCancel(ctx)
		loaded, err := build(lifetime, path, content, true)
		if err == nil && keys != nil {
			err = loaded.HealthChecks[0].Check(new(http.Request).WithContext(lifetime))
		}
		switch {
		case err != nil:
			stop()
		case keys == nil:
			keys = encryptionconfig.NewDynamicTransformers(loaded.Transformers, loaded.HealthChecks[0], stop, loaded.KMSCloseGracePeriod)
		default:
			keys.Set(loaded.Transformers, stop, loaded.HealthChecks[0], loaded.KMSCloseGracePeriod)
		}
		return struct{}{}, err
	})
	if err != nil {
		return nil, err
	}
	go func() {
		for ticks := time.Tick(reloadEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				check()
			}
		}
	}()
	return &Keys{For: keys.TransformerForResource, Checks: []healthz.HealthChecker{keys}}, nil
}

// build vets the content before the library reads the file, since some of its complaints would quote the keys.
func build(ctx context.Context, path string, content []byte, reloads bool) (*encryptionconfig.EncryptionConfiguration, error) {
	if _, err := configfile.Decode[apiserver.EncryptionConfiguration](content, install.Install, configfile.WarnOf(path, nil)); err != nil {
		return nil, err
	}
	var first metav1.TypeMeta
	if err := yaml.Unmarshal(content, &first); err != nil || first.Kind == "" {
		return nil, errors.New("the file starts with an empty document: remove it")
	}
	loaded, err := encryptionconfig.LoadEncryptionConfig(ctx, path, reloads, "keelson")
	if err != nil {
		return nil, fmt.Errorf("load the keys: %w", err)
	}
	return loaded, nil
}
