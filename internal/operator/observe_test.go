package operator

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
)

// An emptyCache has not heard of any object yet.
type emptyCache struct{ client.Client }

func (emptyCache) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// staleReads has a member whose claim and Pod have lost their labels, and whose volume is on a node that the cache lacks.
func (p plane) staleReads(t *testing.T) {
	for _, text := range []string{
		"{apiVersion: v1, kind: Node, metadata: {name: here, labels: {kubernetes.io/hostname: here}}}",
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: local}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /d},
		  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [here]}]}]}}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: bare-0000, namespace: restricted},
		  spec: {volumeName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: bare-0001, namespace: restricted},
		  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
	} {
		must.Get(p.create(t, text))
	}
	var cluster api.EtcdCluster
	must.Get(p.create(t, object("EtcdCluster", "bare", "size: 2")))
	p.await(t, &cluster, "bare", nil)
	defer func() { must.Do(p.Delete(t.Context(), &cluster)) }()
	cluster.Status.Ledger = api.Ledger{ClusterID: "1", Ordinal: 2, Seats: []api.Seat{
		{Name: "bare-0000", Role: api.Voter, Claim: true, Node: "here"},
		{Name: "bare-0001", Role: api.Joining, Claim: true},
	}}
	must.Do(p.Status().Update(t.Context(), &cluster))
	pod := newPod(ownedMeta(&cluster, "bare-0000", partMember), api.PodPolicy{})
	pod.Labels, pod.Spec.Containers = nil, []corev1.Container{newContainer(pod, storeContainer, "etcd", corev1.ResourceRequirements{})}
	must.Do(p.Create(t.Context(), pod))

	o := &operator{client: emptyCache{p}, live: p}
	r, _, err := o.decide(t.Context(), o.live, client.ObjectKeyFromObject(&cluster), map[types.UID]error{})
	must.Do(err)
	if m := r.observed.Members["bare-0000"]; m.Claim != plan.ClaimHeld || m.Pod == nil {
		t.Errorf("a member that has its claim and its Pod is seen as %+v", m)
	}
	if m := r.observed.Members["bare-0001"]; m.Claim != plan.NoClaim {
		t.Errorf("someone else's claim was taken for a new member's: %+v", m)
	}
}

func (p plane) archive(t *testing.T) {
	var cluster api.EtcdCluster
	must.Get(p.create(t, object("EtcdCluster", "kept", "size: 1, backup: {storageType: S3, archive: {}, s3: {path: bucket, serviceAccountName: default}}")))
	p.await(t, &cluster, "kept", nil)
	defer func() { must.Do(p.Delete(t.Context(), &cluster)) }()
	cluster.Status.Ledger.ClusterID = "1"
	must.Do(p.Status().Update(t.Context(), &cluster))
	o := &operator{client: p, live: p, Options: Options{Image: "localhost/keelson:v1"}}
	keep := func() *round {
		r, _, err := o.decide(t.Context(), p, client.ObjectKeyFromObject(&cluster), map[types.UID]error{})
		must.Do(errors.Join(err, r.keepArchive(t.Context())))
		return r
	}
	keep()
	if r := keep(); r.follower == nil || !strings.Contains(r.follower.Spec.Containers[0].Args[0], r.status.Archive) || !strings.HasPrefix(r.status.Archive, "bucket/restricted/kept/") {
		t.Fatalf("the archive is %q, and its follower %v", r.status.Archive, r.follower)
	}
	must.Do(p.Patch(t.Context(), &cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"backup": {"archive": null}}}`))))
	if keep(); keep().follower != nil {
		t.Error("the follower outlives the archive")
	}
}
