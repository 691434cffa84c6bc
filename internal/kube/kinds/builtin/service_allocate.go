package builtin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// releaseTimeout bounds the giving back of addresses and ports, which outlives its request.
const releaseTimeout = 30 * time.Second

// servicePools hands out cluster IPs and node ports. It keeps nothing in memory: a claim is a
// write to the store, in kube-apiserver's form, so that any number of servers can share the pools.
// A claim is written before its Service and removed after it, so a crash leaks and never doubles.
type servicePools struct {
	families []corev1.IPFamily
	ports    utilnet.PortRange
}

func newServicePools(cfg Config) servicePools {
	return servicePools{
		families: mapped(cfg.ServiceCIDRs, func(p netip.Prefix) corev1.IPFamily { return familyOf(p.Addr()) }),
		ports:    cfg.NodePorts,
	}
}

// holdings are addresses and ports that are taken from the pools.
type holdings struct {
	ips   sets.Set[netip.Addr]
	ports sets.Set[int32]
}

// holdingsOf returns what a Service, which may be nil, holds.
func holdingsOf(s *service) holdings {
	h := holdings{sets.New[netip.Addr](), sets.New[int32]()}
	if s == nil {
		return h
	}
	for _, text := range s.Spec.ClusterIPs {
		if addr, ok := parseIP(text); ok {
			h.ips.Insert(addr)
		}
	}
	if mayHaveNodePorts(s) {
		h.ports = nodePortsOf(s).Insert(s.Spec.HealthCheckNodePort).Delete(0)
	}
	return h
}

func (h holdings) without(other holdings) holdings {
	return holdings{h.ips.Difference(other.ips), h.ports.Difference(other.ports)}
}

func (h holdings) empty() bool { return len(h.ips)+len(h.ports) == 0 }

// A refusal is a pool's reason for not giving what was asked for.
type refusal string

func (r refusal) Error() string { return string(r) }

const errRangeFull refusal = "range is full"

func invalidService(s *service, errs ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, s.Name, errs)
}

func (p servicePools) reserve(r *kind.Request, s, old *service) (finish func(kind.Outcome), err error) {
	if old != nil {
		keepAllocated(s, old)
	}
	alignClusterIPs(s, old)
	var e kind.Errors
	if settleFamilies(&e, s, old, p.families); len(e.List) > 0 {
		return nil, invalidService(s, e.List...)
	}

	// A Service with a bad name is about to be refused, and no IPAddress could point to it.
	dryRun := r.DryRun || len(serviceNameFormat(s.Name, false)) > 0
	taken := holdingsOf(nil)
	finish = func(outcome kind.Outcome) {
		switch {
		case dryRun:
		case outcome == kind.MaybeStored: // Either Service may be the stored one, so both keep their claims until a repair has seen which.
		case outcome == kind.Stored:
			p.release(r, s, holdingsOf(old).without(holdingsOf(s)))
		default:
			p.abandon(r, s, taken)
		}
	}
	if err = claimClusterIPs(r, s, old, dryRun, taken.ips); err == nil {
		err = p.claimNodePorts(r, s, old, dryRun, taken.ports)
	}
	if err != nil {
		finish(kind.NotStored)
		return nil, err
	}
	return finish, nil
}

// keepAllocated puts back what the server chose, so that the manifest that made a Service can also replace it.
func keepAllocated(s, old *service) {
	if !isExternalName(s) && !isExternalName(old) {
		kind.FillZero(&s.Spec.ClusterIP, old.Spec.ClusterIP)
		if len(s.Spec.ClusterIPs) == 0 {
			s.Spec.ClusterIPs = slices.Clone(old.Spec.ClusterIPs)
		}
	}
	if getsNodePorts(s) && getsNodePorts(old) {
		asked, byName := nodePortsOf(s), map[string]int32{}
		for _, port := range old.Spec.Ports {
			if !asked.Has(port.NodePort) {
				byName[port.Name] = port.NodePort
			}
		}
		for i, port := range s.Spec.Ports {
			kind.FillZero(&s.Spec.Ports[i].NodePort, byName[port.Name])
		}
	}
	if needsHealthCheckPort(s) && needsHealthCheckPort(old) {
		kind.FillZero(&s.Spec.HealthCheckNodePort, old.Spec.HealthCheckNodePort)
	}
}

// getsNodePorts reports whether node ports are chosen for the ports that name none.
func getsNodePorts(s *service) bool {
	return s.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s) && ptr.Deref(s.Spec.AllocateLoadBalancerNodePorts, true)
}

// claimClusterIPs gives the Service an address in each family in which it had none, and adds them to taken.
func claimClusterIPs(r *kind.Request, s, old *service, dryRun bool, taken sets.Set[netip.Addr]) error {
	spec := &s.Spec
	if isExternalName(s) || isHeadless(s) || old != nil && isHeadless(old) {
		return nil
	}
	had := 0
	if old != nil {
		had = len(old.Spec.ClusterIPs)
	}
	for i := had; i < len(spec.IPFamilies); i++ {
		pool := ipPool{api: r.API, family: spec.IPFamilies[i], owner: s, dryRun: dryRun}
		if i >= len(spec.ClusterIPs) {
			addr, err := pool.claimAny(r)
			if _, refused := errors.AsType[refusal](err); refused {
				return apierrors.NewInternalError(fmt.Errorf("failed to allocate a serviceIP: %w", err))
			} else if err != nil {
				return err
			}
			taken.Insert(addr)
			spec.ClusterIPs = append(spec.ClusterIPs, addr.String())
			spec.ClusterIP = spec.ClusterIPs[0]
			continue
		}
		addr, _ := parseIP(spec.ClusterIPs[i])
		err := pool.claim(r, addr)
		if _, refused := errors.AsType[refusal](err); refused {
			return invalidService(s, field.Invalid(clusterIPsPath, spec.ClusterIPs, fmt.Sprintf("failed to allocate IP %s: %v", spec.ClusterIPs[i], err)))
		} else if err != nil {
			return err
		}
		taken.Insert(addr)
	}
	return nil
}

// abandon gives back what was taken for a write that failed. It keeps what the stored
// Service holds, whatever has happened to that meanwhile.
func (p servicePools) abandon(r *kind.Request, s *service, taken holdings) {
	if taken.empty() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r), releaseTimeout)
	defer cancel()
	if r.API.Sync(ctx) != nil {
		return // RepairAllocations will find the leak.
	}
	stored, err := kind.Get[*service](ctx, r.API, serviceRef(s.Namespace, s.Name))
	if err == nil || apierrors.IsNotFound(err) {
		p.release(r, s, taken.without(holdingsOf(stored)))
	}
}

// release gives back what a Service no longer holds.
func (p servicePools) release(r *kind.Request, s *service, freed holdings) {
	if freed.empty() || r.DryRun {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r), releaseTimeout)
	defer cancel()
	err := p.releaseNodePorts(ctx, r.API, freed.ports)
	for addr := range freed.ips {
		err = errors.Join(err, releaseIP(ctx, r.API, addr, s))
	}
	if err != nil {
		slog.Warn("a Service's addresses and ports stay taken until the next repair", "namespace", s.Namespace, "name", s.Name, "error", err)
	}
}

func serviceRef(namespace, name string) kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: namespace, Name: name}
}
