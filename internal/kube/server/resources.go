package server

import (
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
)

// resources returns all that a server keeps in its store before any CRD, without the routes that are switched off.
func resources(cfg Config, crds *crd.Controller) []*kind.Resource {
	all := append(builtin.Resources(cfg.Builtin), crds.Resource(), endpointreconciler.AddressLeases())
	for _, r := range all {
		for _, k := range r.Versions {
			on, switched := cfg.Switched[k.GVR()]
			k.Unserved = k.Unserved || switched && !on || !switched && level.IsBeta(k.Version)
		}
	}
	return all
}

// DefaultCatalog describes what a server serves by default. It has no store behind it.
func DefaultCatalog() *kind.Catalog {
	return &kind.Catalog{Resources: resources(Config{}, crd.New(crd.Config{}))}
}
