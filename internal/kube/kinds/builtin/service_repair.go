package builtin

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/wake"
)

const (
	// repairInterval is longer than any request, so a claim that two rounds find unused isn't waiting for its Service.
	repairInterval = 3 * time.Minute
	// portLeakRounds is one more, since a port has no identity that tells one claim of it from the next.
	portLeakRounds = 3
)

// RepairAllocations keeps the claims on cluster IPs and node ports true to the Services, until ctx ends.
// It frees what a crash has leaked, and restores missing claims and whatever Bootstrap made.
func RepairAllocations(ctx context.Context, api kind.API, cfg Config, logger *slog.Logger) {
	cfg = cfg.withDefaults()
	report := func(err error) {
		if err != nil && ctx.Err() == nil {
			logger.Warn("could not repair cluster IPs, node ports or system objects", "error", err)
		}
	}
	deleted, ref := wake.New(), kubernetesServiceRef()
	stop, err := api.Observe(ref.Resource, func(c kind.Change) {
		if c.Deleted && c.Namespace == ref.Namespace && c.Name == ref.Name {
			deleted.Raise()
		}
	})
	if report(err); err == nil {
		defer stop()
	}
	r := repairer{api: api, pools: newServicePools(cfg)}
	report(r.round(ctx))
	next := time.After(repairInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-deleted:
			time.Sleep(time.Second) // Let the delete give the address back first.
		case <-next:
			report(r.round(ctx))
			next = time.After(repairInterval)
		}
		report(ensureSystemObjects(ctx, api, cfg))
	}
}

// A repairer remembers the claims that the last round found unused.
type repairer struct {
	api         kind.API
	pools       servicePools
	unusedIPs   sets.Set[types.UID]
	unusedPorts map[int32]int
}

func (r *repairer) round(ctx context.Context) error {
	if err := r.api.Sync(ctx); err != nil {
		return err
	}
	all, err := kind.List[*service](ctx, r.api, serviceRef("", ""), kind.Selector{})
	if err != nil {
		return err
	}
	owners, ports := map[netip.Addr]*service{}, sets.New[int32]()
	for _, s := range all {
		held := holdingsOf(s)
		for addr := range held.ips {
			owners[addr] = s
		}
		ports.Insert(held.ports.UnsortedList()...)
	}
	return errors.Join(r.repairIPs(ctx, owners), r.repairPorts(ctx, ports))
}

func (r *repairer) repairIPs(ctx context.Context, owners map[netip.Addr]*service) error {
	ours := labels.SelectorFromSet(labels.Set{networkingv1.LabelManagedBy: ipAllocatorName})
	claims, err := kind.List[*ipAddress](ctx, r.api, ipAddressRef(""), kind.Selector{Labels: ours})
	if err != nil {
		return err
	}
	unused := sets.New[types.UID]()
	for _, claim := range claims {
		addr, _ := parseIP(claim.Name)
		switch owner := owners[addr]; {
		case owner != nil && same(claim.Spec.ParentRef, parentReference(owner)):
			delete(owners, addr)
		case r.unusedIPs.Has(claim.UID):
			err = errors.Join(err, deleteIPAddress(ctx, r.api, claim))
		default:
			unused.Insert(claim.UID)
		}
	}
	r.unusedIPs = unused
	for addr, owner := range owners {
		if failed := createIPAddress(ctx, r.api, addr, owner); !errors.Is(failed, errIPTaken) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (r *repairer) repairPorts(ctx context.Context, used sets.Set[int32]) error {
	var unused map[int32]int
	err := r.pools.changePorts(ctx, r.api, false, func(m *portMap) error {
		unused = map[int32]int{}
		for port := range m.taken().Difference(used) {
			if rounds := r.unusedPorts[port] + 1; rounds < portLeakRounds {
				unused[port] = rounds
			} else {
				m.set(port, 0)
			}
		}
		for port := range used {
			m.set(port, 1)
		}
		return nil
	})
	r.unusedPorts = unused
	return err
}
