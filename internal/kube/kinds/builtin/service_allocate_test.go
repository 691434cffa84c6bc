package builtin

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// poolRig is two servers over one store, with 14 IPv4 addresses and 8 node ports.
type poolRig struct {
	*testing.T
	cfg     Config
	backend storage.Backend
	servers []kind.API
}

func newPoolRig(t *testing.T) poolRig {
	rig := poolRig{T: t, cfg: Config{
		ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/28"), netip.MustParsePrefix("fd00::/112")},
		NodePorts:    utilnet.PortRange{Base: 30000, Size: 8},
	}}
	rig.backend = registrytest.NewBackend(t)
	for range 2 {
		rig.servers = append(rig.servers, registrytest.StartWith(t, registry.Config{Backend: rig.backend, Resources: Resources(rig.cfg)}))
	}
	var group sync.WaitGroup
	for _, api := range rig.servers {
		group.Go(func() {
			if err := Bootstrap(t.Context(), api, rig.cfg); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	rig.wantExactClaims()
	return rig
}

func (r poolRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r poolRig) create(server int, name string, spec corev1.ServiceSpec) error {
	spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "web", Port: 80})
	_, err := r.servers[server].Create(r.Context(), serviceRef("default", name), &service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: spec})
	return err
}

// wantExactClaims checks that nothing is held twice, and that what is claimed is what is held. It returns that.
func (r poolRig) wantExactClaims() holdings {
	r.Helper()
	ctx, api := r.Context(), r.servers[0]
	for _, server := range r.servers {
		r.ok(server.Sync(ctx))
	}
	all, err := kind.List[*service](ctx, api, serviceRef("", ""), kind.Selector{})
	r.ok(err)
	held := holdingsOf(nil)
	for _, s := range all {
		own := holdingsOf(s)
		if !same(own.without(held).ports, own.ports) || len(own.without(held).ips) != len(own.ips) {
			r.Errorf("%s holds %v, some of which another Service holds", s.Name, own)
		}
		held = holdings{held.ips.Union(own.ips), held.ports.Union(own.ports)}
	}
	claims, err := api.List(ctx, ipAddressRef(""), kind.Selector{})
	r.ok(err)
	if claimed := sets.New(mapped(claims, func(ip kind.Object) netip.Addr { return netip.MustParseAddr(ip.GetName()) })...); !claimed.Equal(held.ips) {
		r.Errorf("claimed addresses %v, held %v", claimed, held.ips)
	}
	r.ok(newServicePools(r.cfg).changePorts(ctx, api, true, func(m *portMap) error {
		if !m.taken().Equal(held.ports) {
			r.Errorf("claimed ports %v, held %v", m.taken(), held.ports)
		}
		return nil
	}))
	return held
}

func TestServersFillThePoolsWithoutCollision(t *testing.T) {
	rig := newPoolRig(t)
	for _, serviceType := range []corev1.ServiceType{corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP} {
		var group sync.WaitGroup
		for i := range 12 {
			group.Go(func() {
				err := rig.create(i%2, fmt.Sprintf("s%d-%d", len(serviceType), i), corev1.ServiceSpec{Type: serviceType})
				if err != nil && !apierrors.IsInternalError(err) {
					t.Errorf("want success or a full range, got %v", err)
				}
			})
		}
		group.Wait()
		rig.wantExactClaims()
	}
	if held := rig.wantExactClaims(); len(held.ips) != 14 || len(held.ports) != 8 {
		t.Errorf("%d addresses and %d ports are held, want all 14 and 8", len(held.ips), len(held.ports))
	}
}

func TestClaimsFollowAService(t *testing.T) {
	rig := newPoolRig(t)
	ref := serviceRef("default", "web")
	rig.ok(rig.create(0, "web", corev1.ServiceSpec{}))
	for _, refused := range []string{"web", "Bad"} {
		if rig.create(1, refused, corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort}) == nil {
			t.Errorf("created %q", refused)
		}
	}
	for i, step := range []struct {
		change     func(*corev1.ServiceSpec)
		ips, ports int
	}{
		{func(s *corev1.ServiceSpec) { s.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack) }, 2, 0},
		{func(s *corev1.ServiceSpec) { s.Type, s.ExternalTrafficPolicy = "LoadBalancer", "Local" }, 2, 2},
		{func(s *corev1.ServiceSpec) {
			s.Type, s.IPFamilyPolicy = "NodePort", new(corev1.IPFamilyPolicySingleStack)
		}, 1, 1},
		{func(s *corev1.ServiceSpec) { s.Type, s.ExternalName = "ExternalName", "example.com" }, 0, 0},
		{func(s *corev1.ServiceSpec) { s.Type, s.IPFamilies = "NodePort", []corev1.IPFamily{"IPv6"} }, 1, 1},
	} {
		s, err := kind.Update(t.Context(), rig.servers[i%2], ref, func(s *service) error { step.change(&s.Spec); return nil })
		rig.ok(err)
		if held := holdingsOf(s); len(held.ips) != step.ips || len(held.ports) != step.ports {
			t.Errorf("step %d: holds %v, want %d addresses and %d ports", i, held, step.ips, step.ports)
		}
		rig.wantExactClaims()
	}
	rig.ok(rig.servers[0].Delete(t.Context(), ref, &metav1.DeleteOptions{}))
	rig.wantExactClaims()
}

func TestRepairFreesLeaksAndRestoresClaims(t *testing.T) {
	rig := newPoolRig(t)
	ctx, api, pools := t.Context(), rig.servers[0], newServicePools(rig.cfg)
	rig.ok(rig.create(0, "web", corev1.ServiceSpec{Type: "NodePort", ClusterIP: "10.0.0.5", Ports: []corev1.ServicePort{{Name: "a", Port: 1, NodePort: 30001}}}))
	leaked := netip.MustParseAddr("10.0.0.9")
	rig.ok(api.Delete(ctx, ipAddressRef("10.0.0.5"), &metav1.DeleteOptions{}))
	rig.ok(createIPAddress(ctx, api, leaked, &service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "gone"}}))
	rig.ok(pools.changePorts(ctx, api, false, func(m *portMap) error { m.bits.SetInt64(0b11111101); return nil }))

	r := repairer{api: api, pools: pools}
	rig.ok(r.round(ctx))
	if _, err := api.Get(ctx, ipAddressRef(leaked.String())); err != nil {
		t.Errorf("a claim whose Service may be on its way was freed at once: %v", err)
	}
	for range portLeakRounds - 1 {
		rig.ok(r.round(ctx))
	}
	rig.wantExactClaims()
}

func TestBootstrapTakesOverAClaimLeftByACrash(t *testing.T) {
	rig := newPoolRig(t)
	ctx, api, addr := t.Context(), rig.servers[0], netip.MustParseAddr("10.0.0.1")
	s, err := kind.Get[*service](ctx, api, kubernetesServiceRef())
	rig.ok(err)
	rig.ok(api.Delete(ctx, kubernetesServiceRef(), &metav1.DeleteOptions{}))
	rig.ok(createIPAddress(ctx, api, addr, s))
	rig.ok(Bootstrap(ctx, api, rig.cfg))
	if held := rig.wantExactClaims().ips.UnsortedList(); !slices.Equal(held, []netip.Addr{addr}) {
		t.Errorf("held %v, want %v", held, addr)
	}
}
