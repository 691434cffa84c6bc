package node

import (
	"log/slog"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// A vertex is an object.
type vertex struct{ resource, namespace, name string }

func nodeVertex(name string) vertex { return vertex{resource: "nodes", name: name} }

// An edge says that whoever needs user needs used too. The longest path is
// from a Secret over its volume and that volume's claim to a node.
type edge struct{ used, user vertex }

// A graph knows which objects each node needs.
type graph struct {
	sources []*listers.Feed

	mu     sync.RWMutex
	users  map[vertex]map[vertex]int // By what is used: how many objects gave each edge.
	giving map[vertex][]edge         // By the object that gave them.
}

func newGraph(api kind.API, logger *slog.Logger) *graph {
	g := &graph{users: map[vertex]map[vertex]int{}, giving: map[vertex][]edge{}}
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("pods"),
		corev1.SchemeGroupVersion.WithResource("persistentvolumes"),
		storagev1.SchemeGroupVersion.WithResource("volumeattachments"),
		resourcev1.SchemeGroupVersion.WithResource("resourceslices"),
		certificatesv1.SchemeGroupVersion.WithResource("podcertificaterequests"),
	} {
		g.sources = append(g.sources, listers.NewFeed(api, resource, logger, func(namespace, name string, obj kind.Object) {
			self := vertex{resource.Resource, namespace, name}
			g.set(self, edgesOf(self, obj))
		}))
	}
	return g
}

func (g *graph) set(giver vertex, edges []edge) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range edges {
		if g.users[e.used] == nil {
			g.users[e.used] = map[vertex]int{}
		}
		g.users[e.used][e.user]++
	}
	for _, e := range g.giving[giver] {
		users := g.users[e.used]
		if users[e.user]--; users[e.user] == 0 {
			delete(users, e.user)
		}
		if len(users) == 0 {
			delete(g.users, e.used)
		}
	}
	if g.giving[giver] = edges; len(edges) == 0 {
		delete(g.giving, giver)
	}
}

func (g *graph) needs(node string, object vertex) (bool, error) {
	for _, source := range g.sources {
		if err := source.Refresh(); err != nil {
			return false, err
		}
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.reaches(object, nodeVertex(node)), nil
}

func (g *graph) reaches(from, node vertex) bool {
	if g.users[from][node] > 0 {
		return true
	}
	for user := range g.users[from] {
		if user.resource != node.resource && g.reaches(user, node) {
			return true
		}
	}
	return false
}
