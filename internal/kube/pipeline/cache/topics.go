package cache

import "context"

// A Topic is one thing that a watcher needs an object to have, so that a
// change costs nothing for the watchers that it can't concern. The zero Topic is everything.
type Topic struct {
	Facet Facet
	Value string
}

// A Facet is a property of an object.
type Facet struct {
	Sort FacetSort
	Key  string // of the label or field
}

// FacetSort says where a facet's value is found.
type FacetSort int

// The sorts of facet. A Field must mean the same in all versions of the resource.
const (
	Everything FacetSort = iota
	Namespace
	Name
	Identity // the entry's key: its namespace and name together
	Label
	Field
)

// of returns the entry's value, and false if that can't be told without waiting.
func (f Facet) of(entry *Entry) (string, bool) {
	namespace, name := entry.Names()
	switch f.Sort {
	case Everything:
		return "", true
	case Namespace:
		return namespace, true
	case Name:
		return name, true
	case Identity:
		return entry.Key, true
	}
	if entry.collection.folder.Encrypted() { // Decrypting may take a call to a key service.
		return "", false
	}
	ready, err := entry.Ready(context.Background())
	if err != nil {
		return "", false
	}
	if f.Sort == Label {
		return ready.Labels.Get(f.Key), true
	}
	return ready.Fields.Get(f.Key), true
}

type watcherSet map[*Watcher]struct{}

// watcherIndex finds watchers by facet, then by value.
type watcherIndex map[Facet]map[string]watcherSet

func (x *watcherIndex) add(w *Watcher) {
	if *x == nil {
		*x = watcherIndex{}
	}
	facet, value := w.topic.Facet, w.topic.Value
	if (*x)[facet] == nil {
		(*x)[facet] = map[string]watcherSet{}
	}
	if (*x)[facet][value] == nil {
		(*x)[facet][value] = watcherSet{}
	}
	(*x)[facet][value][w] = struct{}{}
}

func (x *watcherIndex) remove(w *Watcher) {
	values := (*x)[w.topic.Facet]
	delete(values[w.topic.Value], w)
	if len(values[w.topic.Value]) == 0 {
		delete(values, w.topic.Value)
	}
	if len(values) == 0 {
		delete(*x, w.topic.Facet)
	}
}

func (x *watcherIndex) deliver(event *Event) {
	first, last := event.Old, event.New
	if first == nil {
		first = last
	} else if last == nil {
		last = first
	}
	for facet, values := range *x {
		before, knownBefore := facet.of(first)
		after, knownAfter := facet.of(last)
		switch {
		case !knownBefore || !knownAfter:
			for _, watchers := range values {
				x.push(watchers, event)
			}
		case before != after:
			x.push(values[before], event)
			x.push(values[after], event)
		default:
			x.push(values[after], event)
		}
	}
}

func (x *watcherIndex) push(watchers watcherSet, event *Event) {
	for w := range watchers {
		if !w.push(event) {
			x.remove(w)
		}
	}
}

func (x *watcherIndex) endAll(err error) {
	for _, values := range *x {
		for _, watchers := range values {
			for w := range watchers {
				w.end(err)
			}
		}
	}
	*x = nil
}
