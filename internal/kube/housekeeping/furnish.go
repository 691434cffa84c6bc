package housekeeping

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	rootCAName, rootCAKey = "kube-root-ca.crt", "ca.crt"
	descriptionKey        = "kubernetes.io/description"
	rootCADescription     = "The certificates by which a Pod verifies the API server at kubernetes.default.svc."

	// Another publisher is a rival once it has written its bundle rivalRounds times, each within rivalPatience of the last.
	// A real controller manager may have thousands of namespaces to get through before it returns to one.
	rivalRounds   = 3
	rivalPatience = 30 * time.Minute
)

var (
	serviceAccounts = corev1.SchemeGroupVersion.WithResource("serviceaccounts")
	configMaps      = corev1.SchemeGroupVersion.WithResource("configmaps")
)

func provideServiceAccounts(h *house) controller {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	return furnish(h, newQueue[string](h), serviceAccounts, func() kind.Object { return account }, nil)
}

func publishRootCA(h *house) controller {
	first, replaced := h.rootCA.Watch()
	if len(first) == 0 {
		return controller{changed: func(change) {}, work: func(context.Context) {}}
	}
	published := func() kind.Object {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: rootCAName, Annotations: map[string]string{descriptionKey: rootCADescription}},
			Data:       map[string]string{rootCAKey: string(h.rootCA.Get())},
		}
	}
	var rival rival
	queue := newQueue[string](h)
	c := furnish(h, queue, configMaps, published, func(ctx context.Context, o *object) error {
		bundle := string(h.rootCA.Get())
		current, err := kind.Get[*corev1.ConfigMap](ctx, h.api, o.ref())
		if err != nil {
			return work.UnlessNotFound(err)
		}
		if len(current.Data) == 1 && current.Annotations[descriptionKey] != "" &&
			(current.Data[rootCAKey] == bundle || rival.publishes(current)) {
			return nil
		}
		return h.edit(ctx, o, func(obj kind.Object) {
			current := obj.(*corev1.ConfigMap)
			current.Data = map[string]string{rootCAKey: bundle}
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, descriptionKey, rootCADescription)
		})
	})
	publish := c.work
	c.work = func(ctx context.Context) {
		var following sync.WaitGroup
		defer following.Wait()
		following.Go(func() {
			h.rootCA.OnChange(ctx.Done(), replaced, func() {
				rival.forget()
				queue.Add(metav1.NamespaceAll)
			})
		})
		publish(ctx)
	}
	return c
}

// A rival is another publisher with another bundle: a real controller manager, or a second server. Its bundle must stay, or the
// two would take turns for ever. Nothing in an object says who wrote it, since a client chooses its field manager's name.
// So a rival is known by what it does: it puts its bundle back at once, again and again, in kube-system, where no tenant writes.
type rival struct {
	mu     sync.Mutex
	bundle string
	// rounds counts the writes of that bundle, of which the last had that version and was seen at that time.
	rounds  int
	version string
	seen    time.Time
}

// forget is for a new bundle of our own. The rival may have been a server that has since got the same.
func (r *rival) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bundle, r.rounds, r.version = "", 0, ""
}

// publishes reports whether a ConfigMap has a rival's bundle.
func (r *rival) publishes(c *corev1.ConfigMap) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	bundle := c.Data[rootCAKey]
	if c.Namespace == metav1.NamespaceSystem && c.ResourceVersion != r.version {
		if bundle != r.bundle || r.rounds < rivalRounds && time.Since(r.seen) > rivalPatience {
			r.bundle, r.rounds = bundle, 0
		}
		r.rounds, r.version, r.seen = r.rounds+1, c.ResourceVersion, time.Now()
	}
	return bundle == r.bundle && r.rounds >= rivalRounds
}

// furnish gives every live namespace a copy of an object. Repair, if set, sees each copy when it changes.
// A task in the queue is a namespace, or NamespaceAll.
func furnish(h *house, queue work.Queue[string], resource schema.GroupVersionResource, model func() kind.Object, repair func(context.Context, *object) error) controller {
	name := model().GetName()
	create := func(ctx context.Context, namespace string) error {
		_, err := h.api.Create(ctx, h.writing(kind.Ref{Resource: resource, Namespace: namespace}), model())
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	first := func(ctx context.Context) error {
		_, err := h.api.Get(ctx, kind.Ref{Resource: resource, Namespace: metav1.NamespaceDefault, Name: name})
		if apierrors.IsNotFound(err) {
			return create(ctx, metav1.NamespaceDefault)
		}
		return err
	}
	changed := func(c change) {
		switch {
		case c.resource.is(namespaces) && c.before == nil && h.inventory.in(resource, c.name)[name] == nil:
			queue.Add(c.name)
		case c.resource.is(resource) && c.name == name && (c.after == nil || repair != nil):
			queue.Add(c.namespace)
		}
	}
	provide := func(ctx context.Context, namespace string) error {
		if namespace == metav1.NamespaceAll {
			return h.inventory.view(ctx, func() {
				for each := range h.inventory.in(namespaces, "") {
					queue.Add(each)
				}
			})
		}
		var home, present *object
		err := h.inventory.view(ctx, func() {
			home, present = h.inventory.in(namespaces, "")[namespace], h.inventory.in(resource, namespace)[name]
		})
		switch {
		case err != nil || home == nil || home.deleting || present != nil && repair == nil:
			return err
		case present != nil:
			return repair(ctx, present)
		}
		return create(ctx, namespace)
	}
	return controller{changed: changed, first: first, work: queue.Workers(concurrentWrites, provide)}
}
