package builtin

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// ipAllocatorName marks the IPAddresses that stand for cluster IPs.
	ipAllocatorName = "ipallocator.k8s.io"

	// errNoServiceCIDR is met in the copy of a cluster from before 1.33.
	errNoServiceCIDR refusal = "there is no ServiceCIDR to take it from: create one"
	errIPTaken       refusal = "provided IP is already allocated"
	errIPOutOfRange  refusal = "the provided network does not match the current range"
)

// An ipPool claims addresses of one family for one Service. The claim is the
// creation of an IPAddress, which the store lets only one writer win.
type ipPool struct {
	api    kind.API
	family corev1.IPFamily
	owner  *service
	dryRun bool
}

// claim takes the address that a client asked for.
func (p ipPool) claim(ctx context.Context, addr netip.Addr) error {
	ranges, err := p.ranges(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return isHostOf(r, addr) }) {
		return errIPOutOfRange
	}
	if p.dryRun {
		return nil
	}
	return createIPAddress(ctx, p.api, addr, p.owner)
}

// claimAny takes a free address.
func (p ipPool) claimAny(ctx context.Context) (netip.Addr, error) {
	ranges, err := p.ranges(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, r := range ranges {
		if p.dryRun {
			return r.Addr(), nil // No Service can have it, so no one mistakes it for a promise.
		}
		size := uint64(1) << min(r.Addr().BitLen()-r.Bits(), 62)
		for offset := range searchOrder(size, staticBand(size, 16, 256)+1) {
			addr := addOffset(r.Addr(), offset)
			if !isHostOf(r, addr) {
				continue
			}
			if _, err := p.api.Get(ctx, ipAddressRef(addr.String())); err == nil {
				continue
			}
			if err := createIPAddress(ctx, p.api, addr, p.owner); !errors.Is(err, errIPTaken) {
				return addr, err
			}
		}
	}
	return netip.Addr{}, errRangeFull
}

// ranges returns the family's prefixes from the ServiceCIDRs that are open for new addresses.
func (p ipPool) ranges(ctx context.Context) ([]netip.Prefix, error) {
	cidrs, err := kind.List[*serviceCIDR](ctx, p.api, serviceCIDRRef(""), kind.Selector{})
	if err == nil && len(cidrs) == 0 {
		return nil, errNoServiceCIDR
	}
	var ranges []netip.Prefix
	for _, c := range cidrs {
		if c.DeletionTimestamp != nil || meta.IsStatusConditionFalse(c.Status.Conditions, networkingv1.ServiceCIDRConditionReady) {
			continue
		}
		for _, text := range c.Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(text); err == nil && familyOf(prefix.Addr()) == p.family {
				ranges = append(ranges, prefix.Masked())
			}
		}
	}
	return ranges, err
}

// isHostOf leaves out a range's network address, and in IPv4 its broadcast address.
func isHostOf(r netip.Prefix, addr netip.Addr) bool {
	return r.Contains(addr) && addr != r.Addr() && (addr.Is6() || r.Contains(addr.Next()))
}

// addOffset returns the address at an offset within the range that starts at network.
func addOffset(network netip.Addr, offset uint64) netip.Addr {
	bytes := network.As16()
	binary.BigEndian.PutUint64(bytes[8:], binary.BigEndian.Uint64(bytes[8:])+offset)
	return netip.AddrFrom16(bytes).Unmap()
}

// staticBand is how much of a range's low end is handed out last, so
// that it stays free for those who pick their own, as a DNS Service does.
func staticBand(size, step, most uint64) uint64 {
	if size <= 16 {
		return 0
	}
	return min(max(size/step, 16), most)
}

// searchOrder yields every offset below size: first those from band up, each part from a random start.
func searchOrder(size, band uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, part := range []struct{ base, size uint64 }{{band, size - band}, {0, band}} {
			start := rand.Uint64N(max(part.size, 1))
			for i := range part.size {
				if !yield(part.base + (start+i)%part.size) {
					return
				}
			}
		}
	}
}

func createIPAddress(ctx context.Context, api kind.API, addr netip.Addr, owner *service) error {
	_, err := api.Create(ctx, ipAddressRef(addr.String()), &ipAddress{
		ObjectMeta: metav1.ObjectMeta{Name: addr.String(), Labels: map[string]string{
			networkingv1.LabelIPAddressFamily: string(familyOf(addr)),
			networkingv1.LabelManagedBy:       ipAllocatorName,
		}},
		Spec: networkingv1.IPAddressSpec{ParentRef: parentReference(owner)},
	})
	if apierrors.IsAlreadyExists(err) {
		return errIPTaken
	}
	return err
}

func parentReference(s *service) *networkingv1.ParentReference {
	return &networkingv1.ParentReference{Resource: "services", Namespace: s.Namespace, Name: s.Name}
}

// releaseIP deletes an IPAddress, unless it has passed to another owner.
func releaseIP(ctx context.Context, api kind.API, addr netip.Addr, owner *service) error {
	ip, err := kind.Get[*ipAddress](ctx, api, ipAddressRef(addr.String()))
	if err != nil || !same(ip.Spec.ParentRef, parentReference(owner)) {
		return ignoring(err, apierrors.IsNotFound)
	}
	return deleteIPAddress(ctx, api, ip)
}

func deleteIPAddress(ctx context.Context, api kind.API, ip *ipAddress) error {
	err := api.Delete(ctx, ipAddressRef(ip.Name), metav1.NewPreconditionDeleteOptions(string(ip.UID)))
	return ignoring(err, apierrors.IsNotFound, apierrors.IsConflict)
}

// ignoring returns err unless it is of a harmless sort.
func ignoring(err error, harmless ...func(error) bool) error {
	if slices.ContainsFunc(harmless, func(is func(error) bool) bool { return is(err) }) {
		return nil
	}
	return err
}
