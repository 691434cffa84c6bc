package kind

import (
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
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

// Delegates is how the server's own parts reach the aggregated servers.
type Delegates interface {
	// Catalog returns what this server and the aggregated ones serve.
	Catalog() *Catalog
	// OnChange calls changed whenever a delegation does. It must be quick, and must not call back.
	OnChange(changed func())
	// Client calls, in a user's name, whichever server has the version that is asked for.
	Client(as user.Info) dynamic.Interface
}

// IsAbsent reports whether an aggregated server said that it has no such object. A bare 404 may be any proxy's.
func IsAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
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
