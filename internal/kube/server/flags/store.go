package flags

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/server"
)

func store(t *topic) configure {
	servers := t.StringSlice("etcd-servers", nil, "URLs of the store's members: Keelson's or etcd's")
	overrides := t.StringSlice("etcd-servers-overrides", nil, "other stores for single built-in resources, each as group/resource#URL;URL")
	prefix := t.String("etcd-prefix", "/registry", "start of every key")
	var files configfile.ClientFiles
	t.StringVar(&files.CA, "etcd-cafile", "", "`file` with the signers of the store's certificates")
	t.StringVar(&files.Cert, "etcd-certfile", "", "`file` with the certificate to show to the store")
	t.StringVar(&files.Key, "etcd-keyfile", "", "`file` with that certificate's key")
	compaction := t.Duration("etcd-compaction-interval", 5*time.Minute, "time between compactions; 0 leaves them to others")
	liveTimeout := t.Duration("etcd-healthcheck-timeout", 2*time.Second, "how long the etcd check waits for the store")
	readyTimeout := t.Duration("etcd-readycheck-timeout", 2*time.Second, "how long the etcd-readiness check waits for the store")
	t.check("etcd-compaction-interval", notNegative(compaction))
	t.check("etcd-servers-overrides", func() error {
		_, err := parseOverrides(*overrides)
		return err
	})
	t.refuseUnless("etcd3", "etcd3 is the only backend", text, "storage-backend")
	t.refuseUnless("application/vnd.kubernetes.protobuf", "built-in kinds are written as protobuf; what is stored as JSON can be read", text, "storage-media-type")
	const cached = "every resource is cached, with a history that is bounded in bytes"
	t.ignore(cached, boolean, "watch-cache")
	t.ignore(cached, text, "watch-cache-sizes")
	t.ignore(cached, number, "default-watch-cache-size")
	t.ignore("the store is not polled", duration, "etcd-count-metric-poll-period", "etcd-db-metric-poll-interval")
	t.ignore("Events share a lease for a minute, or for 5% of --event-ttl if that is less", number, "lease-reuse-duration-seconds")

	return func(ctx context.Context, cfg *server.Config) (err error) {
		if len(*servers) == 0 {
			return errors.New("--etcd-servers is required: name the store's members, or run keelson up, which has a store of its own")
		}
		cfg.Prefix, cfg.CompactEvery = path.Join("/", *prefix), *compaction
		if *compaction == 0 {
			cfg.CompactEvery = registry.Never
		}
		cfg.StoreLiveTimeout, cfg.StoreReadyTimeout = *liveTimeout, *readyTimeout
		// The files are read for each connection, so new certificates need no restart.
		secure := func() (*tls.Config, error) {
			config, err := files.TLS(cfg.Logger)
			return cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12}), err
		}
		if _, err := secure(); err != nil {
			return fmt.Errorf("--etcd-cafile, --etcd-certfile or --etcd-keyfile: %w", err)
		}
		connect := func(endpoints []string) (storage.Backend, error) {
			remote, err := storage.NewRemote(storage.RemoteConfig{
				Endpoints: endpoints, Prefix: cfg.Prefix, TLS: secure, PreferTLS: files != configfile.ClientFiles{}, Dial: cfg.Egress.Store, Logger: cfg.Logger,
			})
			if err != nil {
				return nil, err
			}
			t.onStop(remote.Close)
			return remote, remote.WaitReady(ctx)
		}
		if cfg.Backend, err = connect(*servers); err != nil {
			return inFlag("etcd-servers", err)
		}
		others, _ := parseOverrides(*overrides) // The check has passed.
		for _, other := range others {
			backend, err := connect(strings.Split(other.servers, ";"))
			if err != nil {
				return inFlag("etcd-servers-overrides", err)
			}
			cfg.Overrides = append(cfg.Overrides, registry.Override{Backend: backend, Resources: other.resources})
		}
		return nil
	}
}

// An override is a store, as the flag spells it, and all the resources that it holds.
type override struct {
	servers   string
	resources []schema.GroupResource
}

func parseOverrides(items []string) (overrides []*override, err error) {
	byServers := map[string]*override{}
	for _, item := range items {
		name, servers, _ := strings.Cut(item, "#")
		group, resource, _ := strings.Cut(name, "/")
		if resource == "" || servers == "" || strings.Contains(resource, "/") {
			return nil, fmt.Errorf("%q is not of the form group/resource#URL;URL, such as /events#https://10.0.0.5:2379", item)
		}
		if byServers[servers] == nil {
			byServers[servers] = &override{servers: servers}
			overrides = append(overrides, byServers[servers])
		}
		byServers[servers].resources = append(byServers[servers].resources, schema.GroupResource{Group: group, Resource: resource})
	}
	return overrides, nil
}
