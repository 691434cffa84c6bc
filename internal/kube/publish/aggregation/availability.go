package aggregation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	discoveryTimeout = 5 * time.Second
	// probeAttempts lets one bad endpoint among good ones pass.
	probeAttempts = 5

	failedDiscovery = "FailedDiscoveryCheck"
)

// An unavailable is the reason and message of a false Available condition.
type unavailable struct{ reason, message string }

func (u *unavailable) Error() string { return u.message }

// check renews discovery before the condition, so that whoever sees the APIService available also finds its resources.
func (b *backend) check(ctx context.Context) error {
	for _, follow := range b.following {
		if err := follow(); err != nil {
			return err
		}
	}
	err := b.checkService(ctx)
	if err == nil {
		err = b.probe(ctx)
	}
	condition := registrationv1.APIServiceCondition{Status: registrationv1.ConditionTrue, Reason: "Passed", Message: "all checks passed"}
	switch why, known := errors.AsType[*unavailable](err); {
	case ctx.Err() != nil || err != nil && !known:
		return err
	case known:
		condition = registrationv1.APIServiceCondition{Status: registrationv1.ConditionFalse, Reason: why.reason, Message: why.message}
		b.publish(func(d *kind.Delegation) { d.Stale = true })
	default:
		err = b.refreshDiscovery(ctx)
	}
	return errors.Join(err, b.setAvailable(ctx, b.name, condition, func(s *apiService) bool { return s.UID == b.uid && s.Spec.Service != nil }))
}

func (b *backend) checkService(ctx context.Context) error {
	ref := b.spec.Service
	subject := fmt.Sprintf("service/%s in %q", ref.Name, ref.Namespace)
	service, err := kind.Get[*corev1.Service](ctx, b.parts.API, kind.Ref{Resource: services, Namespace: ref.Namespace, Name: ref.Name})
	if apierrors.IsNotFound(err) {
		return &unavailable{"ServiceNotFound", subject + " is not present"}
	}
	if err != nil || service.Spec.Type != corev1.ServiceTypeClusterIP {
		return err
	}
	port := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == *ref.Port })
	if port < 0 {
		return &unavailable{"ServicePortError", fmt.Sprintf("%s is not listening on port %d", subject, *ref.Port)}
	}
	all, err := slicesOf(ctx, b.parts.API, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return &unavailable{"EndpointsNotFound", "cannot find endpointslices for " + subject}
	}
	name := service.Spec.Ports[port].Name
	if !slices.ContainsFunc(all, func(slice *discoveryv1.EndpointSlice) bool { return servesPort(slice, name) }) {
		return &unavailable{"MissingEndpoints", fmt.Sprintf("endpointslices for %s have no addresses with port name %q", subject, name)}
	}
	return nil
}

func servesPort(slice *discoveryv1.EndpointSlice, name string) bool {
	return slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Port != nil && p.Name != nil && *p.Name == name }) &&
		slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready })
}

func (b *backend) probe(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	results := make(chan error, probeAttempts)
	for range probeAttempts {
		go func() {
			_, err := b.get(ctx, b.unverified, b.root(), http.Header{})
			results <- err
		}()
	}
	for range probeAttempts {
		if err = <-results; err == nil {
			return nil
		}
	}
	return &unavailable{failedDiscovery, err.Error()}
}

// setAvailable writes the condition, if it is news and the APIService is still the one that was judged.
func (a *Aggregator) setAvailable(ctx context.Context, name string, condition registrationv1.APIServiceCondition, judged func(*apiService) bool) error {
	condition.Type, condition.LastTransitionTime = registrationv1.Available, metav1.Now()
	_, err := kind.Update(ctx, a.parts.API, kind.Ref{Resource: apiServices, Subresource: "status", Name: name}, func(s *apiService) error {
		if judged(s) {
			helper.SetAPIServiceCondition(s, condition)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
