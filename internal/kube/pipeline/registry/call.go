package registry

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// A Call is one request on its way through the pipeline.
type Call struct {
	kind.Request
	// Manager owns the fields that the call sets.
	Manager string
	// Options are the call's create, update or patch options, for admission.
	Options runtime.Object

	applies bool
	// outcome is what the store has said of the attempt that is under way.
	outcome kind.Outcome
}

func (c *Call) key() string { return cache.Key(c.Namespace, c.Name) }

func (c *Call) dryRunOption() []string {
	if c.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (c *Call) warn(warnings ...string) {
	for _, text := range warnings {
		warning.AddWarning(c, "", text)
	}
}

// item returns an entry in the endpoint's version.
func (e *Endpoint) item(ctx context.Context, entry *cache.Entry) (codec.Item, error) {
	ready, err := entry.In(ctx, e.Kind)
	if err != nil {
		return codec.Item{}, err
	}
	return ready.Item, nil
}

// authorize asks for a verb that the call turned out to need, beyond its own.
func (e *Endpoint) authorize(c *Call, verb string) error {
	judge := e.served.registry.config.Authorizer
	if judge == nil {
		return nil
	}
	asked := authorizer.AttributesRecord{
		User: c.User, Verb: verb, ResourceRequest: true, Namespace: e.guardedNamespace(c), Name: c.Name,
		APIGroup: e.Kind.Group, APIVersion: e.Kind.Version, Resource: e.Kind.Plural,
	}
	decision, reason, err := judge.Authorize(c, asked)
	return kind.UnlessAllowed(asked, decision, reason, err)
}

func (e *Endpoint) notFound(c *Call) error {
	return apierrors.NewNotFound(e.Kind.GroupResource(), c.Name)
}

func (e *Endpoint) conflict(c *Call, format string, args ...any) error {
	return apierrors.NewConflict(e.Kind.GroupResource(), c.Name, fmt.Errorf(format, args...))
}
