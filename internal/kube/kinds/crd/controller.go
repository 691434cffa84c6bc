// Package crd owns the CustomResourceDefinition kind, and turns each CRD into a
// resource that the one pipeline serves.
//   - A CRD's names and conditions are settled in the write that stores it, and an observer
//     serves it before that write returns. Workers do only what has to wait for something else.
//   - No two CRDs of a group are given the same name by one server.
//   - A resource is replaced, and its watches end, only when the spec or the accepted names change.
//   - Schemas are decoded and compiled on first use. Until then a CRD costs only its outline.
package crd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/util/workqueue"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// workers is how many CRDs can have their instances deleted at once.
const workers = 4

// Config says how to reach conversion webhooks. Every field is optional.
type Config struct {
	WrapAuth webhook.AuthenticationInfoResolverWrapper
	// WebhookFailed, if set, is told of each conversion that a webhook fails.
	WebhookFailed func(name string, cause error)
	// AsSaved is for the copy of a cluster: no webhook converts, and a start finishes nothing that the cluster had begun.
	AsSaved bool
	Logger  *slog.Logger
}

// A Controller keeps what a server serves in step with the stored CRDs.
type Controller struct {
	log           *slog.Logger
	asSaved       bool
	webhookFailed func(name string, cause error)
	wrapAuth      webhook.AuthenticationInfoResolverWrapper
	converters    func() (*conversion.CRConverterFactory, error)
	// queue holds the names of CRDs that wait for a name, or for their instances to go.
	queue workqueue.TypedRateLimitingInterface[string]
	names *nameTable

	api             kind.API
	builtinVersions sets.Set[schema.GroupVersion]
	// builtinPrefixes are those at which a CRD would share keys or routes with a built-in kind. Such a CRD is never served.
	builtinPrefixes sets.Set[string]
	stops           []func()
	running         sync.WaitGroup

	mu     sync.Mutex
	served map[string]*definition
}

// New makes a controller. Put its Resource in the catalog, then call Start.
func New(config Config) *Controller {
	queue := work.Measured("customresourcedefinitions", workqueue.DefaultTypedControllerRateLimiter[string]())
	return &Controller{
		log: cmp.Or(config.Logger, slog.Default()), asSaved: config.AsSaved, webhookFailed: config.WebhookFailed, wrapAuth: config.WrapAuth,
		queue:           queue,
		names:           newNameTable(queue.Add),
		builtinVersions: sets.New[schema.GroupVersion](),
		builtinPrefixes: sets.New[string](),
		served:          map[string]*definition{},
	}
}

// Start serves every stored CRD before it returns, and follows their changes until Close.
// Services finds the address of a conversion webhook's Service.
func (c *Controller) Start(api kind.API, services webhook.ServiceResolver) error {
	c.api = api
	c.converters = sync.OnceValues(func() (*conversion.CRConverterFactory, error) {
		return conversion.NewCRConverterFactory(services, c.wrapAuth)
	})
	for r, k := range api.Catalog().Served {
		c.builtinPrefixes.Insert(r.Prefix, k.Group+"/"+k.Plural)
		c.builtinVersions.Insert(k.GroupVersion)
	}
	stop, err := api.Observe(crdResource, c.see)
	if err != nil {
		return fmt.Errorf("read the CustomResourceDefinitions: %w", err)
	}
	for c.asSaved && c.queue.Len() > 0 {
		name, _ := c.queue.Get()
		c.queue.Done(name)
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.stops = []func(){stop, cancel}
	for range workers {
		c.running.Go(func() { c.work(ctx) })
	}
	return nil
}

// Close stops the controller. What it leaves undone, the next Start takes up.
func (c *Controller) Close() {
	for _, stop := range c.stops {
		stop()
	}
	c.queue.ShutDown()
	c.running.Wait()
}

// see puts one change of a CRD in force.
func (c *Controller) see(change kind.Change) {
	if change.Deleted {
		c.withdraw(change.Name)
		c.names.forget(change.Name)
		return
	}
	outline, err := readOutline(change)
	if err != nil {
		c.log.Error("cannot read a CustomResourceDefinition, so its change is not in force", "name", change.Name, "error", err)
		return
	}
	c.names.record(outline)
	if servable(outline) && !c.builtinPrefixes.Has(prefixOf(outline)) {
		c.serve(outline, change.Object)
	} else {
		c.withdraw(change.Name)
	}
	if unsettled(outline) || awaitsCleanup(outline) {
		c.queue.Add(change.Name)
	}
}

func (c *Controller) serve(outline *crd, source crdSource) {
	if d := c.definition(outline.Name); d != nil && d.servesSameAs(outline) {
		d.follow(outline, source)
		return
	}
	d := c.define(outline, source)
	c.api.Serve(d.resource)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.served[outline.Name] = d
}

func (c *Controller) withdraw(name string) {
	c.mu.Lock()
	d := c.served[name]
	delete(c.served, name)
	c.mu.Unlock()
	if d != nil {
		c.api.Withdraw(d.resource.Prefix)
	}
}

// definition returns what is served for a CRD, or nil.
func (c *Controller) definition(name string) *definition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.served[name]
}

func (c *Controller) work(ctx context.Context) {
	for {
		name, closed := c.queue.Get()
		if closed {
			return
		}
		if err := c.reconcile(ctx, name); err == nil || ctx.Err() != nil {
			c.queue.Forget(name)
		} else {
			c.log.Warn("cannot finish with a CustomResourceDefinition yet; will try again", "name", name, "error", err)
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}

func (c *Controller) reconcile(ctx context.Context, name string) error {
	current, err := kind.Get[*crd](ctx, c.api, refTo(name))
	// A CRD that is deleted before it is established never will be.
	if err == nil && unsettled(current) && (current.DeletionTimestamp == nil || isTrue(current, apiextv1.Established)) {
		err = c.resettle(ctx, name)
	}
	if err == nil && awaitsCleanup(current) {
		err = c.cleanUp(ctx, current)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// resettle gives a CRD the names that have come free since it was written.
func (c *Controller) resettle(ctx context.Context, name string) error {
	release := func() {}
	defer func() { release() }()
	_, err := c.api.Rewrite(ctx, refTo(name), func(obj kind.Object) error {
		release()
		release = c.settle(obj.(*crd))
		return nil
	})
	return err
}

func refTo(name string) kind.Ref { return kind.Ref{Resource: crdResource, Name: name} }
