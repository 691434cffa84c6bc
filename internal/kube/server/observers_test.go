package server_test

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/publish/aggregation"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

// A timedAPI adds up the time spent in observers, for which every write waits.
type timedAPI struct {
	kind.API
	spent atomic.Int64
}

func (a *timedAPI) Observe(resource schema.GroupVersionResource, see func(kind.Change)) (func(), error) {
	return a.API.Observe(resource, func(c kind.Change) {
		began := time.Now()
		see(c)
		a.spent.Add(int64(time.Since(began)))
	})
}

func startObservers(b *testing.B) *timedAPI {
	logger := slog.New(slog.DiscardHandler)
	access := must.Get(auth.New(auth.Config{ServiceAccounts: token.Config{Issuers: []string{"https://issuer.example"}, SigningKey: must.Get(pki.NewKey())}}))
	b.Cleanup(access.Close)
	crds := crd.New(crd.Config{Logger: logger})
	api := &timedAPI{API: registrytest.Start(b, append(builtin.Resources(builtin.Config{Access: access}), crds.Resource())...)}
	must.Pass(b, access.Start(api))
	must.Pass(b, crds.Start(api, admission.ClusterIPResolver(api)))
	b.Cleanup(crds.Close)
	aggregator := aggregation.New(aggregation.Config{}, aggregation.Parts{API: api, Resolver: admission.ClusterIPResolver(api), Logger: logger})
	must.Pass(b, aggregator.Start())
	b.Cleanup(aggregator.Close)

	// These start the observers that wait for a first use: the node graph, a lister, and the aggregator's of EndpointSlices.
	_, _, _ = access.Authorize(b.Context(), authorizer.AttributesRecord{
		User: &user.DefaultInfo{Name: "system:node:n", Groups: []string{user.NodesGroup}}, ResourceRequest: true, Verb: "get", Resource: "secrets", Namespace: "space", Name: "s",
	})
	must.Get(listers.Objects[*corev1.ServiceAccount](api, corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Version())
	must.Get(api.Create(b.Context(), kind.Ref{Resource: registrationv1.SchemeGroupVersion.WithResource("apiservices")}, &registrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: "v1.example.com"},
		Spec: registrationv1.APIServiceSpec{
			Group: "example.com", Version: "v1", GroupPriorityMinimum: 1, VersionPriority: 1, Service: &registrationv1.ServiceReference{Namespace: "space", Name: "none"},
		},
	}))
	return api
}

func times[T any](n int, item func(name string) T) (items []T) {
	for i := range n {
		items = append(items, item(fmt.Sprint("n", i)))
	}
	return items
}

// BenchmarkObservers creates and deletes the most repetitive objects of two sizes, beside ten of their like.
// An observer is linear if its figure, observed-ns/item, is the same for both.
func BenchmarkObservers(b *testing.B) {
	binding := func(subject func(string) string) func(int, string) kind.Object {
		return func(n int, _ string) kind.Object {
			return &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "r"}, Subjects: times(n, func(name string) rbacv1.Subject {
				return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: subject(name)}
			})}
		}
	}
	pod := func(secret func(string) string) func(int, string) kind.Object {
		return func(n int, _ string) kind.Object {
			return &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "c", Image: "i", EnvFrom: times(n, func(name string) corev1.EnvFromSource {
				return corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret(name)}}}
			})}}}}
		}
	}
	equal, distinct := func(string) string { return "a" }, func(name string) string { return name }
	ofCore, ofRBAC := corev1.SchemeGroupVersion.WithResource, rbacv1.SchemeGroupVersion.WithResource
	for _, test := range []struct {
		name     string
		resource schema.GroupVersionResource
		size     int
		build    func(n int, name string) kind.Object
	}{
		{"rbac/equal-subjects", ofRBAC("rolebindings"), 2000, binding(equal)},
		{"rbac/distinct-subjects", ofRBAC("rolebindings"), 2000, binding(distinct)},
		{"rbac/rules", ofRBAC("roles"), 2000, func(n int, _ string) kind.Object {
			return &rbacv1.Role{Rules: times(n, func(name string) rbacv1.PolicyRule {
				return rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{name}}
			})}
		}},
		{"nodegraph/equal-secrets", ofCore("pods"), 2000, pod(equal)},
		{"nodegraph/distinct-secrets", ofCore("pods"), 2000, pod(distinct)},
		{"lister", ofCore("serviceaccounts"), 2000, func(n int, _ string) kind.Object {
			return &corev1.ServiceAccount{ImagePullSecrets: times(n, func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} })}
		}},
		{"aggregation/labels", discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), 2000, func(n int, _ string) kind.Object {
			slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}
			for _, name := range times(n, distinct) {
				metav1.SetMetaDataLabel(&slice.ObjectMeta, name, "")
			}
			return slice
		}},
		{"crd/short-names", apiextv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), 2000, func(n int, name string) kind.Object {
			return definition(name, 1, times(n, func(short string) string { return name + short }))
		}},
		{"crd/versions", apiextv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), 100, func(n int, name string) kind.Object { return definition(name, n, nil) }},
	} {
		for _, n := range []int{test.size, 10 * test.size} {
			b.Run(fmt.Sprint(test.name, "/", n), func(b *testing.B) {
				api := startObservers(b)
				create := func(name string) kind.Ref {
					obj := test.build(n, name)
					if obj.GetName() == "" {
						obj.SetName(name)
					}
					must.Get(api.Create(b.Context(), kind.Ref{Resource: test.resource, Namespace: "space"}, obj))
					return kind.Ref{Resource: test.resource, Namespace: "space", Name: obj.GetName()}
				}
				times(10, create)
				api.spent.Store(0)
				for i := 0; b.Loop(); i++ {
					must.Pass(b, api.Delete(b.Context(), create(fmt.Sprint("timed", i)), metav1.NewDeleteOptions(0)))
				}
				b.ReportMetric(float64(api.spent.Load())/float64(b.N*n), "observed-ns/item")
			})
		}
	}
}

func definition(name string, versions int, short []string) kind.Object {
	d := &apiextv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name + "s.bench.example"}, Spec: apiextv1.CustomResourceDefinitionSpec{
		Group: "bench.example", Scope: apiextv1.ClusterScoped, Names: apiextv1.CustomResourceDefinitionNames{Plural: name + "s", Kind: "K" + name, ShortNames: short},
		Versions: times(versions, func(name string) apiextv1.CustomResourceDefinitionVersion {
			return apiextv1.CustomResourceDefinitionVersion{Name: name, Served: true, Schema: &apiextv1.CustomResourceValidation{OpenAPIV3Schema: &apiextv1.JSONSchemaProps{Type: "object"}}}
		}),
	}}
	d.Spec.Versions[0].Storage = true
	return d
}
