//go:build linux

package main

import (
	"fmt"
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// A leaseSet is some Leases as last written. Each has at most one writer.
type leaseSet struct {
	*plane
	want []coordinationv1.Lease
}

func (p *plane) createLeases(n int) (*leaseSet, error) {
	s := &leaseSet{p, make([]coordinationv1.Lease, n)}
	_, err := load{clients: connections, ops: n}.drive(func(op *call) error {
		return p.do(op, create(leasesPath, newLease(op.seq)), &s.want[op.seq])
	})
	return s, err
}

func renewal(old *coordinationv1.Lease) (*coordinationv1.Lease, request) {
	next := old.DeepCopy()
	next.Spec.RenewTime = renewTime()
	return next, request{method: "PUT", path: leasesPath + "/" + next.Name, contentType: mimeProtobuf, body: next}
}

// renew updates the client's own Lease, as a kubelet or a leader does.
func (s *leaseSet) renew(op *call) error {
	var got coordinationv1.Lease
	sent, q := renewal(&s.want[op.client])
	if err := s.do(op, q, &got); err != nil {
		return err
	}
	if number(got.ResourceVersion) <= number(sent.ResourceVersion) || !got.Spec.RenewTime.Equal(sent.Spec.RenewTime) {
		return fmt.Errorf("the Lease %s wasn't renewed: version %s after %s", sent.Name, got.ResourceVersion, sent.ResourceVersion)
	}
	s.want[op.client] = got
	return nil
}

func (s *leaseSet) get(op *call, i int) error {
	var got coordinationv1.Lease
	if err := s.do(op, get(leasesPath+"/"+nameOf(i)), &got); err != nil {
		return err
	}
	if want := &s.want[i]; got.ResourceVersion != want.ResourceVersion || !got.Spec.RenewTime.Equal(want.Spec.RenewTime) {
		return fmt.Errorf("the Lease %s is at version %s, want %s", want.Name, got.ResourceVersion, want.ResourceVersion)
	}
	return nil
}

func (p *plane) measureLeases() error {
	s, err := p.createLeases(planeClients)
	if err != nil {
		return err
	}
	_, outdated := renewal(&s.want[0])
	if err := p.measure("lease", load{clients: planeClients, ops: 1200}, s.renew); err != nil {
		return err
	}
	if err := p.do(nil, outdated, nil); statusOf(err) != http.StatusConflict {
		return fmt.Errorf("an outdated Lease update wasn't refused with 409: %v", err)
	}
	return s.get(nil, 0)
}
