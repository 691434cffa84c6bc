package cluster

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"k8s.io/utils/clock"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// maxWaitingEvents bounds the normal Events that have yet to be written. Those beyond it are dropped.
const maxWaitingEvents = 1000

var eventsResource = corev1.SchemeGroupVersion.WithResource("events")

// A recorder writes Events, with repeats counted and floods thinned as client-go's recorder does.
type recorder struct {
	api        kind.API
	correlator func() *record.EventCorrelator
	waiting    chan note
}

type note struct {
	from                      controller
	about                     kind.Object
	severity, reason, message string
	at                        metav1.Time
}

func newRecorder(api kind.API) *recorder {
	return &recorder{api, sync.OnceValue(func() *record.EventCorrelator { return record.NewEventCorrelator(clock.RealClock{}) }), make(chan note, maxWaitingEvents)}
}

// Note gives a normal Event, in the background.
func (c *Cluster) Note(ctx context.Context, about kind.Object, reason, format string, args ...any) {
	select {
	case c.events.waiting <- note{controllerOf(ctx), about, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...), metav1.Now()}:
	default:
	}
}

// Warn gives a warning Event at once, so that a test which fails has its explanation.
func (c *Cluster) Warn(ctx context.Context, about kind.Object, reason, format string, args ...any) {
	c.events.write(ctx, note{controllerOf(ctx), about, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...), metav1.Now()})
}

func (r *recorder) run(ctx context.Context) {
	for {
		select {
		case n := <-r.waiting:
			r.write(ctx, n)
		case <-ctx.Done():
			return
		}
	}
}

// write gives up on an Event that is refused, as one in a namespace that is being deleted is.
func (r *recorder) write(ctx context.Context, n note) {
	about, err := reference.GetReference(scheme.Scheme, n.about)
	if err != nil {
		return
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: util.GenerateEventName(about.Name, n.at.UnixNano()), Namespace: about.Namespace},
		InvolvedObject: *about, Type: n.severity, Reason: n.reason, Message: n.message, Count: 1, FirstTimestamp: n.at, LastTimestamp: n.at,
		Source: corev1.EventSource{Component: n.from.name}, ReportingController: n.from.name,
	}
	if event.Namespace == "" {
		event.Namespace = metav1.NamespaceDefault
	}
	result, err := r.correlator().EventCorrelate(event)
	if err != nil || result.Skip {
		return
	}
	ctx, end := context.WithCancel(ctx) // A quota's recount waits for the context of a charged write.
	defer end()
	event = result.Event
	ref := kind.Ref{Resource: eventsResource, Namespace: event.Namespace, Name: event.Name, Admit: true, As: n.from.actor}
	if event.Count > 1 {
		_, err = kind.Update(ctx, r.api, ref, func(e *corev1.Event) error {
			e.Count, e.LastTimestamp, e.Message = event.Count, event.LastTimestamp, event.Message
			return nil
		})
	}
	if event.Count == 1 || apierrors.IsNotFound(err) {
		_, _ = r.api.Create(ctx, ref, event)
	}
}
