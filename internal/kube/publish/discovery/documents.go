package discovery

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// documents derives every answer. The core group's classic ones name no apiVersion, as ever.
func documents(groups []group, serverAddress string) map[address]runtime.Object {
	core := &metav1.APIVersions{
		TypeMeta:                   metav1.TypeMeta{Kind: "APIVersions"},
		ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: serverAddress}},
	}
	named := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}}
	allCore, allNamed := newAggregated(), newAggregated()
	all := map[address]runtime.Object{{"/api", false}: core, {"/apis", false}: named, {"/api", true}: allCore, {"/apis", true}: allNamed}
	for _, g := range groups {
		if g.name == "" {
			allCore.Items = append(allCore.Items, g.aggregated())
			for _, v := range g.versions {
				core.Versions = append(core.Versions, v.Version)
				all[address{path: "/api/" + v.Version}] = v.classic("")
			}
			continue
		}
		allNamed.Items = append(allNamed.Items, g.aggregated())
		classic := g.classic()
		classic.TypeMeta = metav1.TypeMeta{Kind: "APIGroup", APIVersion: "v1"}
		all[address{path: "/apis/" + g.name}] = &classic
		for _, v := range g.versions {
			if v.delegation == nil {
				all[address{path: "/apis/" + v.String()}] = v.classic("v1")
			}
		}
	}
	for _, g := range slices.SortedFunc(slices.Values(groups), compareClassic) {
		if g.name != "" {
			named.Groups = append(named.Groups, g.classic())
		}
	}
	return all
}

func newAggregated() *apidiscoveryv2.APIGroupDiscoveryList {
	list := &apidiscoveryv2.APIGroupDiscoveryList{Items: []apidiscoveryv2.APIGroupDiscovery{}}
	list.SetGroupVersionKind(aggregatedKind)
	return list
}

func (g group) classic() metav1.APIGroup {
	out := metav1.APIGroup{Name: g.name}
	for _, v := range g.versions {
		out.Versions = append(out.Versions, metav1.GroupVersionForDiscovery{GroupVersion: v.String(), Version: v.Version})
	}
	out.PreferredVersion = out.Versions[0]
	return out
}

func (v version) classic(apiVersion string) *metav1.APIResourceList {
	out := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: apiVersion}, GroupVersion: v.String()}
	for _, r := range v.resources {
		out.APIResources = append(out.APIResources, metav1.APIResource{
			Name: r.Plural, SingularName: r.Singular, Namespaced: r.Namespaced, Kind: r.Kind.Kind, Verbs: r.verbs(),
			ShortNames: r.Short, Categories: r.Categories, StorageVersionHash: r.storageVersionHash(),
		})
		for _, sub := range r.subresources() {
			body := r.relativeKind(sub.Body)
			out.APIResources = append(out.APIResources, metav1.APIResource{
				Name: r.Plural + "/" + sub.Name, Namespaced: r.Namespaced,
				Group: body.Group, Version: body.Version, Kind: body.Kind, Verbs: slices.Sorted(slices.Values(sub.Verbs)),
			})
		}
	}
	return out
}

// storageVersionHash lets a migrator see that the stored version has changed. A kind that can't be watched isn't stored.
func (r resource) storageVersionHash() string {
	if !r.Serves("watch") {
		return ""
	}
	sum := sha256.Sum256([]byte(r.stored.Group + "/" + r.stored.Version + "/" + r.stored.Kind))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

// relativeKind names what a route sends, which is r itself if body is nil. It leaves out a group and version that are r's own.
func (r resource) relativeKind(body *kind.Kind) *metav1.GroupVersionKind {
	body = cmp.Or(body, r.Kind)
	if body.GroupVersion == r.GroupVersion {
		return &metav1.GroupVersionKind{Kind: body.Kind}
	}
	return new(metav1.GroupVersionKind(body.GVK()))
}

// responseKind is spelled out in full for custom kinds only, as kube-apiserver does.
func (r resource) responseKind(body *kind.Kind) *metav1.GroupVersionKind {
	if r.Custom == nil {
		return r.relativeKind(body)
	}
	return new(metav1.GroupVersionKind(cmp.Or(body, r.Kind).GVK()))
}

func (g group) aggregated() apidiscoveryv2.APIGroupDiscovery {
	out := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
	for _, v := range g.versions {
		each := apidiscoveryv2.APIVersionDiscovery{Version: v.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
		for _, r := range v.resources {
			each.Resources = append(each.Resources, r.aggregated())
		}
		if d := v.delegation; d != nil {
			if each.Resources = d.Resources; d.Stale {
				each.Freshness = apidiscoveryv2.DiscoveryFreshnessStale
			}
		}
		out.Versions = append(out.Versions, each)
	}
	return out
}

func (r resource) aggregated() apidiscoveryv2.APIResourceDiscovery {
	out := apidiscoveryv2.APIResourceDiscovery{
		Resource: r.Plural, SingularResource: r.Singular, ResponseKind: r.responseKind(nil), Scope: apidiscoveryv2.ScopeCluster,
		Verbs: r.verbs(), ShortNames: r.Short, Categories: r.Categories,
	}
	if r.Namespaced {
		out.Scope = apidiscoveryv2.ScopeNamespace
	}
	for _, sub := range r.subresources() {
		out.Subresources = append(out.Subresources, apidiscoveryv2.APISubresourceDiscovery{
			Subresource: sub.Name, ResponseKind: r.responseKind(sub.Body), Verbs: slices.Sorted(slices.Values(sub.Verbs)),
		})
	}
	return out
}
