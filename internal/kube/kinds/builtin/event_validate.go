package builtin

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// validateEvent holds the rules of both groups, which are lax for an Event with no eventTime.
func validateEvent(e *kind.Errors, ev *event, controllerField string) {
	about := ev.InvolvedObject.Namespace
	misplaced := ev.Namespace != cmp.Or(about, metav1.NamespaceDefault)
	if !ev.EventTime.IsZero() {
		misplaced = about == "" && ev.Namespace != metav1.NamespaceDefault && ev.Namespace != metav1.NamespaceSystem
	}
	if misplaced {
		e.Invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace")
	}
	if ev.EventTime.IsZero() {
		return
	}
	limit := func(name, text string, length int) {
		if len(text) > length {
			e.Invalid(field.NewPath(name), "", fmt.Sprintf("can have at most %d characters", length))
		}
	}
	requireShort := func(name, text string) {
		requireText(e, field.NewPath(name), text)
		limit(name, text, 128)
	}
	requireText(e, field.NewPath(controllerField), ev.ReportingController)
	checkFormat(e, field.NewPath(controllerField), ev.ReportingController, content.IsLabelKey)
	requireShort("reportingInstance", ev.ReportingInstance)
	requireShort("action", ev.Action)
	requireShort("reason", ev.Reason)
	limit("message", ev.Message, 1024)
}

// validateStructuredEvent holds the stricter rules of events.k8s.io. Its errors name the core type's fields.
func validateStructuredEvent(e *kind.Errors, structured, old *eventsv1.Event) {
	ev := toCoreEvent(structured)
	validateEvent(e, ev, "reportingController")
	if old != nil {
		validateStructuredEventUpdate(e, ev, toCoreEvent(old))
		return
	}
	checkIfSet(e, metadataPath.Child("name"), ev.Name, validation.IsDNS1123Subdomain)
	checkIfSet(e, metadataPath.Child("generateName"), ev.GenerateName, func(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) })
	validateEventSeries(e, ev.Series)
	if ev.EventTime.IsZero() {
		e.Required(field.NewPath("eventTime"), "")
	}
	if ev.Type != corev1.EventTypeNormal && ev.Type != corev1.EventTypeWarning {
		e.Invalid(field.NewPath("type"), "", "has invalid value: "+ev.Type)
	}
	retired := func(name string, set bool) {
		if set {
			e.Invalid(field.NewPath(name), "", "needs to be unset")
		}
	}
	retired("firstTimestamp", !ev.FirstTimestamp.IsZero())
	retired("lastTimestamp", !ev.LastTimestamp.IsZero())
	retired("count", ev.Count != 0)
	retired("source", ev.Source != corev1.EventSource{})
}

func validateEventSeries(e *kind.Errors, series *corev1.EventSeries) {
	if series == nil {
		return
	}
	if series.Count < 2 {
		e.Invalid(field.NewPath("series", "count"), "", "should be at least 2")
	}
	if series.LastObservedTime.IsZero() {
		e.Required(field.NewPath("series", "lastObservedTime"), "")
	}
}

func validateStructuredEventUpdate(e *kind.Errors, ev, old *event) {
	if !same(ev.Series, old.Series) {
		validateEventSeries(e, ev.Series)
	}
	e.Immutable(field.NewPath("involvedObject"), ev.InvolvedObject, old.InvolvedObject)
	e.Immutable(field.NewPath("reason"), ev.Reason, old.Reason)
	e.Immutable(field.NewPath("message"), ev.Message, old.Message)
	e.Immutable(field.NewPath("source"), ev.Source, old.Source)
	e.Immutable(field.NewPath("firstTimestamp"), ev.FirstTimestamp, old.FirstTimestamp)
	e.Immutable(field.NewPath("lastTimestamp"), ev.LastTimestamp, old.LastTimestamp)
	e.Immutable(field.NewPath("count"), ev.Count, old.Count)
	e.Immutable(field.NewPath("type"), ev.Type, old.Type)
	// Protobuf can carry nanoseconds that JSON drops.
	if !ev.EventTime.Truncate(time.Microsecond).Equal(old.EventTime.Truncate(time.Microsecond)) {
		e.Immutable(field.NewPath("eventTime"), ev.EventTime, old.EventTime)
	}
	e.Immutable(field.NewPath("action"), ev.Action, old.Action)
	e.Immutable(field.NewPath("related"), ev.Related, old.Related)
	e.Immutable(field.NewPath("reportingController"), ev.ReportingController, old.ReportingController)
	e.Immutable(field.NewPath("reportingInstance"), ev.ReportingInstance, old.ReportingInstance)
}
