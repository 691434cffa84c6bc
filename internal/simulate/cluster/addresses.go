package cluster

import (
	"fmt"
	"net/netip"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Addresses hands out IP addresses, and knows who holds each. The zero value is ready for use.
type Addresses struct {
	mu      sync.Mutex
	holders map[netip.Addr]types.UID
	held    map[types.UID]netip.Addr
	// last is where each range's search goes on, so that an address isn't reused at once.
	last map[netip.Prefix]netip.Addr
}

// Hold records an address that an object has.
func (a *Addresses) Hold(holder types.UID, address string) {
	if addr, err := netip.ParseAddr(address); err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.hold(holder, addr)
	}
}

func (a *Addresses) hold(holder types.UID, addr netip.Addr) {
	if a.holders == nil {
		a.holders, a.held, a.last = map[netip.Addr]types.UID{}, map[types.UID]netip.Addr{}, map[netip.Prefix]netip.Addr{}
	}
	a.release(holder)
	a.holders[addr], a.held[holder] = holder, addr
}

// Release frees an object's address, if it has one.
func (a *Addresses) Release(holder types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release(holder)
}

func (a *Addresses) release(holder types.UID) {
	if addr := a.held[holder]; a.holders[addr] == holder {
		delete(a.holders, addr)
	}
	delete(a.held, holder)
}

// Take returns an object's address, which is a free one of an IPv4 range if it had none.
func (a *Addresses) Take(holder types.UID, from netip.Prefix) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if addr, found := a.held[holder]; found {
		return addr.String(), nil
	}
	addr := a.last[from]
	for range 1 << (32 - from.Bits()) {
		if addr = addr.Next(); !from.Contains(addr) {
			addr = from.Addr().Next()
		}
		if _, taken := a.holders[addr]; !taken {
			a.hold(holder, addr)
			a.last[from] = addr
			return addr.String(), nil
		}
	}
	return "", fmt.Errorf("every address of %s is taken", from)
}
