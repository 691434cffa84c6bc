package builtin

import (
	"context"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// A stallingBackend answers each write of a Service with a timeout, and keeps the last one for the test to send.
type stallingBackend struct {
	storage.Backend
	stalled *pb.TxnRequest
}

func (b *stallingBackend) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	if !strings.Contains(string(r.Compare[0].Key), "/services/") {
		return b.Backend.Txn(ctx, r)
	}
	b.stalled = r
	return nil, rpctypes.ErrGRPCTimeout
}

func TestAWriteThatTimesOutFreesNothingThatAServiceMayHold(t *testing.T) {
	r := newPoolRig(t)
	backend := &stallingBackend{Backend: r.backend}
	stalling := registrytest.StartWith(t, registry.Config{Backend: backend, Resources: Resources(r.cfg)})
	r.ok(r.create(0, "web", corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort}))
	r.ok(stalling.Sync(t.Context()))
	update := func(ctx context.Context, api kind.API, change func(*service)) {
		t.Helper()
		if _, err := kind.Update(ctx, api, serviceRef("default", "web"), func(s *service) error { change(s); return nil }); err == nil {
			t.Fatal("the update didn't fail")
		}
	}
	toExternalName := func(s *service) { s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "example.com" }

	ctx, expire := context.WithCancel(t.Context()) // As when a webhook takes up all the time.
	defer expire()
	update(ctx, r.servers[0], func(s *service) { toExternalName(s); expire() })
	r.wantExactClaims()

	update(t.Context(), stalling, toExternalName) // The store never gets it.
	r.wantExactClaims()

	update(t.Context(), stalling, func(s *service) { s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "more", Port: 81}) })
	_, err := r.backend.Txn(t.Context(), backend.stalled) // The store gets it after the client was answered.
	r.ok(err)
	if held := r.wantExactClaims(); len(held.ports) != 2 {
		t.Errorf("the Service holds %v", held.ports)
	}
}
