package housekeeping

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// A claimUse is a Pod's use of a claim. That of an ephemeral volume counts only if the claim has that Pod as an owner.
type claimUse struct {
	claim string
	owner types.UID
}

// claimUsers knows which claims the Pods of one namespace use. It is kept while a claim there waits, so that each Pod is read once.
type claimUsers struct {
	// unread is under the inventory's lock. The rest belongs to the namespace's worker.
	unread sets.Set[string]
	byPod  map[string][]claimUse
	counts map[claimUse]int
}

type claimProtector struct {
	*house
	users map[string]*claimUsers // By namespace, under the inventory's lock.
}

func protectClaims(h *house) controller {
	p := claimProtector{h, map[string]*claimUsers{}}
	c := protection{
		resource: claims, finalizer: "kubernetes.io/pvc-protection", inUse: p.inUse,
		// A Pod's volumes never change, and it never leaves its node.
		freedBy: func(c change) bool {
			return c.resource.is(pods) && c.before != nil && (c.after == nil || c.after.deleting)
		},
	}.controller(h)
	queue := c.changed
	c.changed = func(c change) {
		if users := p.users[c.namespace]; users != nil && c.resource.is(pods) {
			users.unread.Insert(c.name)
		}
		queue(c)
	}
	return c
}

func (p claimProtector) inUse(ctx context.Context, _ kind.API, namespace string, deleted []*object) (sets.Set[string], error) {
	var users *claimUsers
	var unread sets.Set[string]
	err := p.inventory.view(ctx, func() {
		if len(deleted) == 0 {
			delete(p.users, namespace)
			return
		}
		if users = p.users[namespace]; users == nil {
			users = &claimUsers{unread: sets.KeySet(p.inventory.in(pods, namespace)), byPod: map[string][]claimUse{}, counts: map[claimUse]int{}}
			p.users[namespace] = users
		}
		unread, users.unread = users.unread, sets.New[string]()
	})
	if err != nil {
		return nil, err
	}
	for name := range unread {
		pod, err := kind.Get[*corev1.Pod](ctx, p.api, kind.Ref{Resource: pods, Namespace: namespace, Name: name})
		if work.UnlessNotFound(err) != nil {
			p.inventory.mu.Lock()
			defer p.inventory.mu.Unlock()
			maps.Copy(users.unread, unread)
			return nil, err
		}
		users.set(name, usesOf(pod))
		unread.Delete(name)
	}
	used := sets.New[string]()
	for _, claim := range deleted {
		if users.use(claim) {
			used.Insert(claim.name)
		}
	}
	return used, nil
}

func (u *claimUsers) set(pod string, uses []claimUse) {
	for _, use := range u.byPod[pod] {
		if u.counts[use]--; u.counts[use] == 0 {
			delete(u.counts, use)
		}
	}
	for _, use := range uses {
		u.counts[use]++
	}
	if u.byPod[pod] = uses; uses == nil {
		delete(u.byPod, pod)
	}
}

func (u *claimUsers) use(claim *object) bool {
	for _, handle := range claim.owners {
		if u.counts[claimUse{claim.name, handle.Value().uid}] > 0 {
			return true
		}
	}
	return u.counts[claimUse{claim: claim.name}] > 0
}

// usesOf counts only a Pod that has a node: no kubelet starts one whose claim is being deleted. Pod may be nil.
func usesOf(pod *corev1.Pod) (uses []claimUse) {
	if pod == nil || pod.Spec.NodeName == "" {
		return nil
	}
	// Such a Pod may be waiting for its own claims, as their owner.
	shutDown := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	for i, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			uses = append(uses, claimUse{claim: volume.PersistentVolumeClaim.ClaimName})
		} else if volume.Ephemeral != nil && !shutDown {
			uses = append(uses, claimUse{ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i]), pod.UID})
		}
	}
	return uses
}
