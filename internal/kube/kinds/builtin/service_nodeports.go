package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const errPortTaken refusal = "provided port is already allocated"

// rangeAllocations has no routes. It holds the bitmap of node ports, under kube-apiserver's key.
func rangeAllocations() *kind.Resource {
	ranges := storedUnder("ranges", kind.Spec[*corev1.RangeAllocation]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "rangeallocations"},
		Traits:       kind.Traits{Unserved: true},
	})
	ranges.NeverEncrypted = true
	return ranges
}

func nodePortsRef() kind.Ref {
	return kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("rangeallocations"), Name: "servicenodeports"}
}

// A portMap has a bit for each node port, set if the port is taken.
type portMap struct {
	span utilnet.PortRange
	bits big.Int
	// lax lets a dry run name a port outside the span, as kube-apiserver does.
	lax bool
}

func (m *portMap) has(port int32) bool {
	return m.span.Contains(int(port)) && m.bits.Bit(int(port)-m.span.Base) == 1
}

func (m *portMap) set(port int32, bit uint) {
	if m.span.Contains(int(port)) {
		m.bits.SetBit(&m.bits, int(port)-m.span.Base, bit)
	}
}

func (m *portMap) taken() sets.Set[int32] {
	ports := sets.New[int32]()
	for offset := range m.bits.BitLen() {
		if m.bits.Bit(offset) == 1 {
			ports.Insert(int32(m.span.Base + offset))
		}
	}
	return ports
}

// take claims *port, or if that is 0 a free port, which it stores there.
func (m *portMap) take(port *int32) error {
	switch {
	case *port == 0:
		size := uint64(m.span.Size)
		for offset := range searchOrder(size, staticBand(size, 32, 128)) {
			if free := int32(m.span.Base) + int32(offset); !m.has(free) {
				*port = free
				return m.take(port)
			}
		}
		return errRangeFull
	case !m.span.Contains(int(*port)) && !m.lax:
		return refusal("provided port is not in the valid range. The range of valid ports is " + m.span.String())
	case m.has(*port):
		return errPortTaken
	}
	m.set(*port, 1)
	return nil
}

// changePorts edits the stored bitmap in one step. change runs again if another writer came first.
func (p servicePools) changePorts(ctx context.Context, api kind.API, dryRun bool, change func(*portMap) error) error {
	ref := nodePortsRef()
	ref.DryRun = dryRun
	_, err := api.Rewrite(ctx, ref, func(obj kind.Object) error {
		stored := obj.(*corev1.RangeAllocation)
		m := portMap{span: p.ports, lax: dryRun}
		if stored.Range == p.ports.String() {
			m.bits.SetBytes(stored.Data)
		} else if err := markPortsInUse(ctx, api, &m); err != nil { // The range has been changed.
			return err
		}
		err := change(&m)
		stored.Name, stored.Range, stored.Data = ref.Name, p.ports.String(), m.bits.Bytes()
		return err
	})
	return err
}

func markPortsInUse(ctx context.Context, api kind.API, m *portMap) error {
	all, err := kind.List[*service](ctx, api, serviceRef("", ""), kind.Selector{})
	for _, s := range all {
		for port := range holdingsOf(s).ports {
			m.set(port, 1)
		}
	}
	return err
}

// createPortMap stores the bitmap if there is none. It has no range yet, so its first change fills it from the Services.
func createPortMap(ctx context.Context, api kind.API) error {
	return ensure(ctx, api, nodePortsRef().Resource, &corev1.RangeAllocation{ObjectMeta: metav1.ObjectMeta{Name: nodePortsRef().Name}})
}

// claimNodePorts takes, in one write, all the node ports that s needs and old didn't have, and adds them to taken.
func (p servicePools) claimNodePorts(r *kind.Request, s, old *service, dryRun bool, taken sets.Set[int32]) error {
	if old != nil && mayHaveNodePorts(s) {
		if err := repeatedNodePort(s); err != nil {
			return err
		}
	}
	held := heldForPorts(old)
	unassigned := getsNodePorts(s) && slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.NodePort == 0 })
	if !mayHaveNodePorts(s) || !unassigned && !gainsHealthCheckPort(s, old) && held.IsSuperset(nodePortsOf(s)) {
		return nil
	}
	var assigned *service
	err := p.changePorts(r, r.API, dryRun, func(m *portMap) error {
		assigned = s.DeepCopy()
		return assignNodePorts(m, assigned, old)
	})
	if err != nil {
		return err
	}
	s.Spec.Ports, s.Spec.HealthCheckNodePort = assigned.Spec.Ports, assigned.Spec.HealthCheckNodePort
	taken.Insert(nodePortsOf(s).Difference(held).UnsortedList()...)
	if gainsHealthCheckPort(s, old) {
		taken.Insert(s.Spec.HealthCheckNodePort)
	}
	return nil
}

// heldForPorts returns the node ports that an update may deal out anew. The health check's is not among them.
func heldForPorts(old *service) sets.Set[int32] {
	if old == nil || !mayHaveNodePorts(old) {
		return sets.New[int32]()
	}
	return nodePortsOf(old)
}

func gainsHealthCheckPort(s, old *service) bool {
	return needsHealthCheckPort(s) && (old == nil || !needsHealthCheckPort(old))
}

func assignNodePorts(m *portMap, s, old *service) error {
	own := heldForPorts(old)
	// In a new Service, the protocols of one port share a node port unless they name their own.
	shared, serves := map[int32]int32{}, map[int32]int32{}
	for _, port := range slices.Backward(s.Spec.Ports) {
		if port.NodePort != 0 {
			shared[port.Port] = port.NodePort
		}
	}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		if port.NodePort == 0 && !getsNodePorts(s) {
			continue
		}
		if old == nil {
			kind.FillZero(&port.NodePort, shared[port.Port])
		}
		if !own.Has(port.NodePort) || old == nil && serves[port.NodePort] != port.Port {
			if err := m.take(&port.NodePort); errors.Is(err, errRangeFull) {
				return apierrors.NewInternalError(fmt.Errorf("failed to allocate a nodePort: %w", err))
			} else if err != nil {
				return invalidService(s, field.Invalid(specPath.Child("ports").Index(i).Child("nodePort"), port.NodePort, err.Error()))
			}
		}
		own.Insert(port.NodePort)
		serves[port.NodePort] = port.Port
		shared[port.Port] = cmp.Or(shared[port.Port], port.NodePort)
	}
	if gainsHealthCheckPort(s, old) {
		return assignHealthCheckPort(m, &s.Spec.HealthCheckNodePort)
	}
	return nil
}

// assignHealthCheckPort fails with a 500 even if the client chose the port, as kube-apiserver does.
func assignHealthCheckPort(m *portMap, port *int32) error {
	switch err := m.take(port); {
	case err == nil:
		return nil
	case *port == 0:
		return apierrors.NewInternalError(fmt.Errorf("failed to allocate a HealthCheck NodePort 0: %w", err))
	default:
		return apierrors.NewInternalError(fmt.Errorf("failed to allocate requested HealthCheck NodePort %d: %w", *port, err))
	}
}

// repeatedNodePort is kube-apiserver's answer to an update that gives two ports of one protocol the same node port: a 500 with no reason.
func repeatedNodePort(s *service) error {
	seen := sets.New[corev1.ServicePort]()
	for _, port := range s.Spec.Ports {
		onNode := corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}
		if port.NodePort != 0 && seen.Has(onNode) {
			return &apierrors.StatusError{ErrStatus: metav1.Status{
				Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: fmt.Sprintf("duplicate nodePort: {%s %d}", port.Protocol, port.NodePort),
			}}
		}
		seen.Insert(onNode)
	}
	return nil
}

func (p servicePools) releaseNodePorts(ctx context.Context, api kind.API, ports sets.Set[int32]) error {
	if len(ports) == 0 {
		return nil
	}
	return p.changePorts(ctx, api, false, func(m *portMap) error {
		for port := range ports {
			m.set(port, 0)
		}
		return nil
	})
}
