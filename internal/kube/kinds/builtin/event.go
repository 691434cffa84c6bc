package builtin

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type event = corev1.Event

// events is one collection that two groups serve. The rules and the table are written for the core type.
func events(cfg Config) *kind.Resource {
	names := kind.Names{Plural: "events", Short: []string{"ev"}, Namespaced: true}
	table := eventTable()

	coreFields := eventFields("involvedObject", "reportingComponent")
	coreFields["source"] = eventComponent
	core := kind.Define(kind.Spec[*event]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        names,
		Traits:       kind.Traits{CreateOnUpdate: true, Uncollected: true, AnyFinalizer: true, ValidName: nameIsPathSegment},
		Rules:        kind.Rules[*event]{Validate: func(e *kind.Errors, ev, _ *event) { validateEvent(e, ev, "reportingComponent") }},
		Fields:       coreFields,
		Table:        table,
	})

	fields := map[string]func(*eventsv1.Event) string{}
	for name, get := range eventFields("regarding", "reportingController") {
		fields[name] = func(ev *eventsv1.Event) string { return get(toCoreEvent(ev)) }
	}
	structured := kind.Define(kind.Spec[*eventsv1.Event]{
		GroupVersion: eventsv1.SchemeGroupVersion,
		Names:        names,
		Traits:       kind.Traits{CreateOnUpdate: true, Uncollected: true, ValidName: nameIsPathSegment},
		Rules:        kind.Rules[*eventsv1.Event]{Validate: validateStructuredEvent},
		Fields:       fields,
		Table:        tableThrough(table, toCoreEvent),
	})
	return &kind.Resource{Versions: []*kind.Kind{core, structured}, Convert: convertEvent, Prefix: "events", TTL: cfg.EventTTL}
}

// eventFields gives the field selectors under the names that a group has for them.
func eventFields(object, controller string) map[string]func(*event) string {
	return map[string]func(*event) string{
		object + ".kind":            func(ev *event) string { return ev.InvolvedObject.Kind },
		object + ".namespace":       func(ev *event) string { return ev.InvolvedObject.Namespace },
		object + ".name":            func(ev *event) string { return ev.InvolvedObject.Name },
		object + ".uid":             func(ev *event) string { return string(ev.InvolvedObject.UID) },
		object + ".apiVersion":      func(ev *event) string { return ev.InvolvedObject.APIVersion },
		object + ".resourceVersion": func(ev *event) string { return ev.InvolvedObject.ResourceVersion },
		object + ".fieldPath":       func(ev *event) string { return ev.InvolvedObject.FieldPath },
		controller:                  func(ev *event) string { return ev.ReportingController },
		"reason":                    func(ev *event) string { return ev.Reason },
		"type":                      func(ev *event) string { return ev.Type },
	}
}

func convertEvent(_ context.Context, obj kind.Object, _ *kind.Kind) (kind.Object, error) {
	if core, ok := obj.(*event); ok {
		return fromCoreEvent(core.DeepCopy()), nil
	}
	return toCoreEvent(obj.(*eventsv1.Event).DeepCopy()), nil
}

func toCoreEvent(ev *eventsv1.Event) *event {
	return &event{
		ObjectMeta:          ev.ObjectMeta,
		InvolvedObject:      ev.Regarding,
		Related:             ev.Related,
		Type:                ev.Type,
		Action:              ev.Action,
		Reason:              ev.Reason,
		Message:             ev.Note,
		EventTime:           ev.EventTime,
		Series:              (*corev1.EventSeries)(ev.Series),
		ReportingController: ev.ReportingController,
		ReportingInstance:   ev.ReportingInstance,
		Source:              ev.DeprecatedSource,
		FirstTimestamp:      ev.DeprecatedFirstTimestamp,
		LastTimestamp:       ev.DeprecatedLastTimestamp,
		Count:               ev.DeprecatedCount,
	}
}

func fromCoreEvent(ev *event) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta:               ev.ObjectMeta,
		Regarding:                ev.InvolvedObject,
		Related:                  ev.Related,
		Type:                     ev.Type,
		Action:                   ev.Action,
		Reason:                   ev.Reason,
		Note:                     ev.Message,
		EventTime:                ev.EventTime,
		Series:                   (*eventsv1.EventSeries)(ev.Series),
		ReportingController:      ev.ReportingController,
		ReportingInstance:        ev.ReportingInstance,
		DeprecatedSource:         ev.Source,
		DeprecatedFirstTimestamp: ev.FirstTimestamp,
		DeprecatedLastTimestamp:  ev.LastTimestamp,
		DeprecatedCount:          ev.Count,
	}
}

func eventTable() kind.Table[*event] {
	return kind.Columns(
		kind.Text("Last Seen", eventLastSeen).About(doc[event]("lastTimestamp")),
		kind.Text("Type", func(ev *event) string { return ev.Type }).About(doc[event]("type")),
		kind.Text("Reason", func(ev *event) string { return ev.Reason }).About(doc[event]("reason")),
		kind.Text("Object", func(ev *event) string {
			return joinSet("/", strings.ToLower(ev.InvolvedObject.Kind), ev.InvolvedObject.Name)
		}).
			About(doc[event]("involvedObject")),
		kind.Text("Subobject", func(ev *event) string { return ev.InvolvedObject.FieldPath }).Wide().About(doc[corev1.ObjectReference]("fieldPath")),
		kind.Text("Source", func(ev *event) string {
			return joinSet(", ", eventComponent(ev), cmp.Or(ev.Source.Host, ev.ReportingInstance))
		}).
			Wide().About(doc[event]("source")),
		kind.Text("Message", func(ev *event) string { return strings.TrimSpace(ev.Message) }).About(doc[event]("message")),
		kind.Text("First Seen", eventFirstSeen).Wide().About(doc[event]("firstTimestamp")),
		countColumn("Count", eventCount).Wide().About(doc[event]("count")),
		kind.Name[*event]().Wide(),
	)
}

func eventComponent(ev *event) string { return cmp.Or(ev.Source.Component, ev.ReportingController) }

func eventFirstSeen(ev *event) string {
	if ev.FirstTimestamp.IsZero() {
		return kind.Since(metav1.Time(ev.EventTime))
	}
	return kind.Since(ev.FirstTimestamp)
}

func eventLastSeen(ev *event) string {
	switch {
	case ev.Series != nil:
		return kind.Since(metav1.Time(ev.Series.LastObservedTime))
	case ev.LastTimestamp.IsZero():
		return eventFirstSeen(ev)
	}
	return kind.Since(ev.LastTimestamp)
}

func eventCount(ev *event) int32 {
	if ev.Series != nil {
		return ev.Series.Count
	}
	return cmp.Or(ev.Count, 1)
}
