package builtin

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/proxy"
)

type componentStatus = corev1.ComponentStatus //nolint:staticcheck // `kubectl get cs` still asks.

// componentPatience is how long a component may take to say how it is.
const componentPatience = 20 * time.Second

func componentStatuses(into *proxy.Proxy) *kind.Resource {
	return kind.Single(kind.Spec[*componentStatus]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "componentstatuses", Short: []string{"cs"}},
		Traits:       kind.Traits{Deprecation: "v1 ComponentStatus is deprecated in v1.19+"},
		Compute:      func(r *kind.Request) ([]*componentStatus, error) { return checkComponents(r, into) },
		Table: kind.Columns(
			kind.Name[*componentStatus](),
			kind.Text("Status", func(c *componentStatus) string {
				if c.Conditions[0].Status == corev1.ConditionTrue {
					return "Healthy"
				}
				return "Unhealthy"
			}).About("Status of the component conditions"),
			kind.Text("Message", func(c *componentStatus) string { return c.Conditions[0].Message }).About("Message of the component conditions"),
			kind.Text("Error", func(c *componentStatus) string { return c.Conditions[0].Error }).About("Error of the component conditions"),
		),
	})
}

// checkComponents looks for the controller manager and the scheduler where kubeadm puts them, as kube-apiserver does.
func checkComponents(r *kind.Request, into *proxy.Proxy) ([]*componentStatus, error) {
	ctx, cancel := context.WithTimeout(r, componentPatience)
	defer cancel()
	type component struct {
		name string
		ask  func() (string, error)
	}
	components := slices.DeleteFunc([]component{
		{"controller-manager", func() (string, error) { return into.Health(ctx, "127.0.0.1:10257") }},
		{"etcd-0", func() (string, error) { return "ok", r.API.Sync(ctx) }},
		{"scheduler", func() (string, error) { return into.Health(ctx, "127.0.0.1:10259") }},
	}, func(c component) bool { return r.Name != "" && r.Name != c.name })
	if len(components) == 0 {
		return nil, apierrors.NewNotFound(corev1.Resource("componentstatus"), r.Name)
	}
	statuses := make([]*componentStatus, len(components))
	var asking sync.WaitGroup
	for i, c := range components {
		asking.Go(func() {
			message, err := c.ask()
			health := corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: message}
			if err != nil {
				health.Status, health.Message = corev1.ConditionFalse, err.Error()
			}
			statuses[i] = &componentStatus{Conditions: []corev1.ComponentCondition{health}}
			statuses[i].Name = c.name
		})
	}
	asking.Wait()
	return statuses, nil
}
