package registry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/sim"
)

// A podFilter is what a watch asks for.
type podFilter struct{ namespace, labels, fields string }

// matches is the slow path: the selectors, applied to a decoded object.
func (f podFilter) matches(p *corev1.Pod) bool {
	return p != nil && (f.namespace == "" || f.namespace == p.Namespace) && must.Get(labels.Parse(f.labels)).Matches(labels.Set(p.Labels)) &&
		fields.ParseSelectorOrDie(f.fields).Matches(fields.Set{"metadata.name": p.Name, "metadata.namespace": p.Namespace, "spec.nodeName": p.Spec.NodeName})
}

type podChange struct{ old, now *corev1.Pod }

func podEvent(what watch.EventType, p *corev1.Pod) string {
	return fmt.Sprint(what, " ", p.Namespace, "/", p.Name, " ", p.Labels, " ", p.Spec.NodeName)
}

func (f podFilter) expect(changes []podChange) (events []string) {
	for _, c := range changes {
		switch was, is := f.matches(c.old), f.matches(c.now); {
		case was && is:
			events = append(events, podEvent(watch.Modified, c.now))
		case is:
			events = append(events, podEvent(watch.Added, c.now))
		case was:
			events = append(events, podEvent(watch.Deleted, c.old))
		}
	}
	return events
}

// A podLog is a client that takes every event at once.
type podLog struct {
	events []string
	// seated counts the events before the first flush, at which a watch gives up its seats.
	seated *int
}

func (*podLog) Open() error { return nil }

func (l *podLog) Flush() error {
	if l.seated == nil {
		l.seated = new(len(l.events))
	}
	return nil
}

func (l *podLog) Send(what watch.EventType, get func() (codec.Item, error), _ *cache.Event) error {
	l.events = append(l.events, podEvent(what, must.Get(must.Get(get()).Decode()).(*corev1.Pod)))
	return nil
}

// Watchers get their changes in three ways: routed by topic as they happen, from the history in memory, and from the store.
func TestEveryWayOfWatchingGivesWhatTheSelectorsWould(t *testing.T) {
	filters := []podFilter{
		{}, {namespace: "a"}, {namespace: "quiet"}, {labels: "app=x"}, {labels: "app="}, {labels: "app!=x"}, {labels: "app in (x,y)"},
		{fields: "spec.nodeName=n1"}, {fields: "spec.nodeName="}, {fields: "spec.nodeName!=n1"}, {fields: "metadata.namespace=ab"},
		{fields: "metadata.name=p"}, {namespace: "a", fields: "metadata.name=p"}, {namespace: "ab", labels: "app=y", fields: "spec.nodeName=n2"},
	}
	sim.Run(t, func(t *testing.T) {
		pods := kind.Single(kind.Spec[*corev1.Pod]{
			GroupVersion: corev1.SchemeGroupVersion, Names: kind.Names{Plural: "pods", Namespaced: true},
			Fields: map[string]func(*corev1.Pod) string{"spec.nodeName": func(p *corev1.Pod) string { return p.Spec.NodeName }},
		})
		r, gvr := registrytest.Start(t, pods), pods.Stored().GVR()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		e, _ := r.Endpoint(gvr, "")
		callIn := func(namespace string) *registry.Call {
			return &registry.Call{Request: kind.Request{Context: ctx, Ref: kind.Ref{Resource: gvr, Namespace: namespace}}}
		}
		origin := must.Get(r.Create(ctx, kind.Ref{Resource: gvr, Namespace: "first"}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "first"}})).GetResourceVersion()
		logs := map[string][]*podLog{}
		watchAll := func(way string) {
			for _, f := range filters {
				log := &podLog{}
				logs[way] = append(logs[way], log)
				selector := kind.Selector{Labels: must.Get(labels.Parse(f.labels)), Fields: fields.ParseSelectorOrDie(f.fields)}
				go func() {
					if err := e.Watch(callIn(f.namespace), registry.WatchQuery{Query: registry.Query{Selector: selector, ResourceVersion: origin}}, log); err != nil {
						t.Errorf("%s, %+v: %v", way, f, err)
					}
				}()
			}
			synctest.Wait()
		}

		var changes []podChange
		present, random := map[kind.Ref]*corev1.Pod{}, rand.New(rand.NewPCG(2, 2))
		oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
		change := func(at kind.Ref, filler int) {
			old := present[at]
			now := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: at.Namespace, Name: at.Name}, Spec: corev1.PodSpec{NodeName: oneOf("", "n1", "n2")}}
			now.Spec.Hostname = fmt.Sprint(len(changes), strings.Repeat("x", filler))
			if app := oneOf("none", "", "x", "y"); app != "none" {
				now.Labels = map[string]string{"app": app}
			}
			switch {
			case old == nil:
				must.Get(r.Create(ctx, at, now))
			case filler == 0 && random.IntN(4) == 0:
				now = nil
				must.Do(r.Delete(ctx, at, nil))
			default:
				must.Get(kind.Update(ctx, r, at, func(p *corev1.Pod) error { p.Labels, p.Spec = now.Labels, now.Spec; return nil }))
			}
			present[at], changes = now, append(changes, podChange{old, now})
		}
		churn := func() {
			for range 80 {
				change(kind.Ref{Resource: gvr, Namespace: oneOf("a", "ab"), Name: oneOf("p", "pp", "q")}, 0)
			}
		}

		watchAll("live")
		churn()
		watchAll("from memory")
		for range 36 { // One tenant pushes all that out of memory.
			change(kind.Ref{Resource: gvr, Namespace: "tenant", Name: "big"}, 1<<20)
		}
		watchAll("from the store")
		if seated := *logs["from the store"][0].seated; seated < 80 {
			t.Errorf("the watch kept its seats for only %d events from the store", seated)
		}
		churn()
		synctest.Wait()
		for way, each := range logs {
			for i, f := range filters {
				if got, want := each[i].events, f.expect(changes); !slices.Equal(got, want) {
					t.Errorf("%s, %+v:\ngot  %q\nwant %q", way, f, got, want)
				}
			}
		}
	})
}
