package kind

import (
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Delegation is a version of a group that another server serves, and what that server last said of it.
type Delegation struct {
	schema.GroupVersion
	GroupPriority, VersionPriority int32
	Resources                      []apidiscoveryv2.APIResourceDiscovery
	// Stale says that the server isn't answering, so Resources may be old or missing.
	Stale bool
	// OpenAPIV2 and OpenAPIV3 describe only this version.
	OpenAPIV2, OpenAPIV3 Document
}

// A Document is JSON with a hash that changes when it does. The zero value is no document.
type Document struct {
	JSON []byte
	Hash string
}

// Delegates reports whether another server serves a version, even if this one could.
func (c *Catalog) Delegates(version schema.GroupVersion) bool {
	for _, d := range c.Delegations {
		if d.GroupVersion == version {
			return true
		}
	}
	return false
}

// RouteOf finds the resource of a kind, whichever server serves it.
func (c *Catalog) RouteOf(gvk schema.GroupVersionKind) (resource schema.GroupVersionResource, namespaced, found bool) {
	for _, k := range c.Served {
		if k.GVK() == gvk {
			return k.GVR(), k.Namespaced, true
		}
	}
	for _, d := range c.Delegations {
		for _, r := range d.Resources {
			if r.ResponseKind != nil && d.WithKind(r.ResponseKind.Kind) == gvk {
				return d.WithResource(r.Resource), r.Scope == apidiscoveryv2.ScopeNamespace, true
			}
		}
	}
	return resource, false, false
}
