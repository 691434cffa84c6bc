package crd

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type object = unstructured.Unstructured

// A crdSource decodes a stored CRD, from bytes that the cache holds anyway.
type crdSource func() (kind.Object, error)

// prefixOf is the folder in which kube-apiserver keeps a CRD's objects.
func prefixOf(obj *crd) string { return obj.Spec.Group + "/" + obj.Spec.Names.Plural }

// servable reports whether a CRD is established under its own plural. A write to status can
// put anything in the accepted names, and must not point one CRD at another's routes.
func servable(obj *crd) bool {
	names := obj.Status.AcceptedNames
	return isTrue(obj, apiextv1.Established) && names.Plural == obj.Spec.Names.Plural && names.Kind != ""
}

// A definition is one generation of an established CRD, as it is served.
type definition struct {
	outline   *crd
	source    atomic.Pointer[crdSource]
	resource  *kind.Resource
	versions  map[string]*customVersion
	instances *instances
	webhook   func() (runtime.ObjectConvertor, error)
	failed    func(webhook string, cause error) // May be nil.
}

func (c *Controller) define(outline *crd, source crdSource) *definition {
	d := &definition{
		outline:   outline,
		failed:    c.webhookFailed,
		versions:  make(map[string]*customVersion, len(outline.Spec.Versions)),
		instances: &instances{wake: func() { c.queue.Add(outline.Name) }},
	}
	if previous := c.definition(outline.Name); previous != nil && previous.outline.UID == outline.UID {
		d.instances = previous.instances
	}
	d.follow(outline, source)
	d.webhook = sync.OnceValues(func() (runtime.ObjectConvertor, error) {
		factory, err := c.converters()
		if err != nil {
			return nil, err
		}
		_, inPlace, err := factory.NewConverter(outline)
		return inPlace, err
	})
	d.resource = &kind.Resource{Prefix: prefixOf(outline), JSON: true}
	d.resource.Unconverted = c.asSaved && outline.Spec.Conversion.Strategy == apiextv1.WebhookConverter
	if !d.resource.Unconverted {
		d.resource.ConvertAll = d.convert
	}
	for i := range outline.Spec.Versions {
		v := newCustomVersion(d, i)
		d.versions[v.Name] = v
		k := v.describe()
		k.Unserved = !v.Served || c.builtinVersions.Has(k.GroupVersion)
		if v.Storage {
			d.resource.Versions = slices.Insert(d.resource.Versions, 0, k)
		} else {
			d.resource.Versions = append(d.resource.Versions, k)
		}
	}
	return d
}

func (d *definition) servesSameAs(obj *crd) bool {
	return obj.UID == d.outline.UID && obj.Generation == d.outline.Generation &&
		sameNames(obj.Status.AcceptedNames, d.outline.Status.AcceptedNames)
}

// follow takes in a change that leaves the spec as it was. Taking its source frees the bytes of the last.
func (d *definition) follow(outline *crd, source crdSource) {
	d.source.Store(&source)
	if outline.DeletionTimestamp != nil {
		d.instances.close()
	}
}

// whole decodes the CRD anew. The result belongs to the caller.
func (d *definition) whole() (*crd, error) {
	whole, err := (*d.source.Load())()
	if err != nil {
		return nil, fmt.Errorf("read CustomResourceDefinition %s: %w", d.outline.Name, err)
	}
	return whole.(*crd), nil
}

// describe gives the pipeline one version of a custom kind.
func (v *customVersion) describe() *kind.Kind {
	outline := v.definition.outline
	names := outline.Status.AcceptedNames
	s := kind.Spec[*object]{
		GroupVersion: v.gvk().GroupVersion(),
		Names: kind.Names{
			Plural: names.Plural, Singular: names.Singular, Kind: names.Kind, ListKind: names.ListKind,
			Short: names.ShortNames, Categories: names.Categories, Namespaced: outline.Spec.Scope == apiextv1.NamespaceScoped,
		},
		Traits: kind.Traits{
			Verbs:                  []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"},
			RequireResourceVersion: true,
			Deprecation:            v.deprecation(),
			Custom: &kind.Custom{
				Revision:      fmt.Sprintf("%s/%d", outline.UID, outline.Generation),
				TypeConverter: v.definition.typeConverter,
				OpenAPIV2:     v.openAPIV2,
				OpenAPIV3:     v.openAPIV3,
				Terminating:   v.definition.instances.isClosed,
				Repair:        v.repair,
				PruneMerged:   v.pruneMerged,
			},
		},
		New:        func() *object { return &object{Object: map[string]any{}} },
		Prune:      v.prune,
		Default:    v.fillDefaults,
		Generation: differsOutside("metadata"),
		Reserve:    v.definition.instances.admit,
		Rules:      kind.Rules[*object]{Validate: v.checking((*check).wholeObject), Warn: warnOfFinalizers},
		Fields:     selectableFields(v.SelectableFields),
		Table:      printerTable(v.AdditionalPrinterColumns),
	}
	if v.Subresources != nil && v.Subresources.Status != nil {
		s.Prepare, s.Ignores, s.Generation = keepStatus, []string{"status"}, differsOutside("metadata", "status")
		ignored := []string{"spec"}
		if level.AtLeast(36) {
			ignored = append(ignored, "metadata")
		}
		s.Subresources = append(s.Subresources, kind.View("status", kind.Rules[*object]{
			Prepare: keepAllButStatus, Validate: v.checking((*check).statusOnly), Ignores: ignored,
		}))
	}
	if v.scale != nil {
		s.Subresources = append(s.Subresources, v.scale.subresource())
	}
	return kind.Define(s)
}

func (v *customVersion) gvk() schema.GroupVersionKind {
	outline := v.definition.outline
	return schema.GroupVersionKind{Group: outline.Spec.Group, Version: v.Name, Kind: outline.Status.AcceptedNames.Kind}
}

// deprecation is the version's own warning, or else one that points to the newest version to move to.
func (v *customVersion) deprecation() string {
	if !v.Deprecated {
		return ""
	}
	if v.DeprecationWarning != nil {
		return *v.DeprecationWarning
	}
	spec := &v.definition.outline.Spec
	newest := v.Name
	for _, other := range spec.Versions {
		if other.Served && !other.Deprecated && version.CompareKubeAwareVersionStrings(other.Name, newest) > 0 {
			newest = other.Name
		}
	}
	warning := fmt.Sprintf("%s/%s %s is deprecated", spec.Group, v.Name, spec.Names.Kind)
	if newest != v.Name {
		warning += fmt.Sprintf("; use %s/%s %s", spec.Group, newest, spec.Names.Kind)
	}
	return warning
}
