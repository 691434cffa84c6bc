package server

import (
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// reportUnreadable names each resource that has objects that can't be read, such as for want of a key.
func reportUnreadable(api kind.API, logger *slog.Logger) error {
	for _, r := range api.Catalog().Resources {
		if !r.Stored().Serves("watch") {
			continue
		}
		objects, err := readers(api, r)
		if err != nil {
			return err
		}
		var failures []error
		for _, read := range objects {
			if _, err := read(); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) > 0 {
			logger.Warn("a resource can't be read", "resource", r.Stored().GroupResource().String(),
				"unreadable", len(failures), "of", len(objects), "first", failures[0])
		}
	}
	return nil
}

// readers returns a function for each stored object of a resource, which reads it.
func readers(api kind.API, r *kind.Resource) ([]func() (kind.Lifecycle, error), error) {
	var mu sync.Mutex // A write may be told of while this stops.
	var objects []func() (kind.Lifecycle, error)
	stop, err := api.Observe(r.Stored().GVR(), func(c kind.Change) {
		mu.Lock()
		defer mu.Unlock()
		if !c.Deleted {
			objects = append(objects, c.Lifecycle)
		}
	})
	if err != nil {
		return nil, err
	}
	stop()
	mu.Lock()
	defer mu.Unlock()
	return objects, nil
}

// vital reports whether authentication, authorization or admission reads a resource.
func vital(r schema.GroupResource) bool {
	return r.Group == "rbac.authorization.k8s.io" || r.Group == "admissionregistration.k8s.io" ||
		r.Group == "" && slices.Contains([]string{"secrets", "serviceaccounts", "namespaces", "resourcequotas", "limitranges"}, r.Resource)
}

// keyCheck fails until the keys have decrypted all that is vital, so that a rollout of the wrong key stops at its first server.
func (s *server) keyCheck() func(*http.Request) error {
	var mu sync.Mutex
	passed := s.cfg.Transformer == nil || s.cfg.AsSaved
	return func(*http.Request) error {
		mu.Lock()
		defer mu.Unlock()
		if passed {
			return nil
		}
		for _, r := range s.registry.Catalog().Resources {
			if name := r.Stored().GroupResource(); vital(name) && s.cfg.Transformer(name) != nil {
				if err := readAll(s.registry, r); err != nil {
					return err
				}
			}
		}
		passed = true
		return nil
	}
}

func readAll(api kind.API, r *kind.Resource) error {
	objects, err := readers(api, r)
	for i := 0; err == nil && i < len(objects); i++ {
		_, err = objects[i]()
	}
	return err
}
