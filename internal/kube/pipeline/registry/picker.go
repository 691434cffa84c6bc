package registry

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

var equalities = []selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}

// A picker decides which entries a list or a watch gets.
type picker struct {
	kind.Selector
	endpoint  *Endpoint
	namespace string
	scope     string // the prefix of the keys in that namespace
	only      string // the one key that can match, if there is but one
	ownFields bool   // whether a field beyond the names is asked for
	// What an object must have, as far as the selectors ask for exact values.
	labels, fields cache.Pairs
	needs          cache.Fingerprint
}

func (e *Endpoint) newPicker(c *Call, selector kind.Selector) (*picker, error) {
	p := &picker{Selector: selector, endpoint: e, namespace: c.Namespace, scope: cache.Key(c.Namespace, "")}
	if p.Labels == nil {
		p.Labels = labels.Everything()
	}
	if p.Fields == nil {
		p.Fields = fields.Everything()
	}
	for _, r := range p.Fields.Requirements() {
		generic := len(e.Kind.Fields) == 0 && e.Kind.Custom == nil
		if r.Field == nameField || r.Field == namespaceField && (generic || e.Kind.Namespaced) {
			continue
		}
		if p.ownFields = true; e.Kind.Fields[r.Field] == nil {
			if generic {
				return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not a known field selector: only %q, %q", Clip(r.Field), nameField, namespaceField))
			}
			return nil, apierrors.NewBadRequest("field label not supported: " + Clip(r.Field))
		}
		// The cache has the fields of the stored version, which another may word differently.
		if r.Operator != selection.NotEquals && len(e.served.Versions) == 1 {
			p.fields = append(p.fields, r.Field, r.Value)
		}
	}
	requirements, _ := p.Labels.Requirements()
	for _, r := range requirements {
		if values := r.ValuesUnsorted(); len(values) == 1 && slices.Contains(equalities, r.Operator()) {
			p.labels = append(p.labels, r.Key(), values[0])
		}
	}
	p.needs = p.labels.Fingerprint() | p.fields.Fingerprint()
	if name, exact := p.Fields.RequiresExactMatch(nameField); exact && (c.Namespace != "" || !e.Kind.Namespaced) {
		p.only = cache.Key(c.Namespace, name)
	}
	return p, nil
}

func (p *picker) all() bool { return p.Labels.Empty() && p.Fields.Empty() }

// entryFields is what a field selector sees of an entry.
type entryFields struct {
	namespace, name string
	own             cache.Pairs
}

func (f *entryFields) Has(field string) bool {
	return field == nameField || field == namespaceField || f.own.Has(field)
}

func (f *entryFields) Get(field string) string {
	switch field {
	case nameField:
		return f.name
	case namespaceField:
		return f.namespace
	}
	return f.own.Get(field)
}

// picks reports whether the entry, which may be nil, is selected.
func (p *picker) picks(ctx context.Context, entry *cache.Entry) (bool, error) {
	if entry == nil || !entry.MayHave(p.needs) {
		return false, nil
	}
	namespace, name := entry.Names()
	if p.namespace != "" && namespace != p.namespace || p.only != "" && entry.Key != p.only {
		return false, nil
	}
	if p.all() {
		return true, nil
	}
	ready, err := entry.Ready(ctx)
	if err != nil || !p.Labels.Matches(&ready.Labels) {
		return false, err
	}
	if p.Fields.Empty() {
		return true, nil
	}
	seen := &entryFields{namespace, name, ready.Fields}
	if k := p.endpoint.Kind; p.ownFields && ready.Kind != k {
		obj, err := p.endpoint.decode(ctx, entry)
		if err != nil {
			return false, err
		}
		seen.own = nil
		for field, get := range k.Fields {
			seen.own = append(seen.own, field, get(obj))
		}
	}
	return p.Fields.Matches(seen), nil
}

// scan visits the selected entries from a key on. If visit stops it before the last entry, next is where to go on.
func (p *picker) scan(ctx context.Context, snapshot cache.Snapshot, from string, visit func(*cache.Entry, codec.Item) bool) (next string, err error) {
	var stoppedAt string
	scanErr := snapshot.Scan(ctx, p.scope, max(from, p.only), func(entry *cache.Entry) bool {
		if p.only != "" && entry.Key != p.only {
			return false
		}
		if stoppedAt != "" {
			next = stoppedAt + "\x00"
			return false
		}
		var picked bool
		if picked, err = p.picks(ctx, entry); !picked {
			return err == nil
		}
		var item codec.Item
		if item, err = p.endpoint.item(ctx, entry); err == nil && !visit(entry, item) {
			stoppedAt = entry.Key
		}
		return err == nil
	})
	if scanErr != nil {
		return "", scanErr
	}
	return next, err
}

// topic is the narrowest thing that all selected objects have in common.
func (p *picker) topic() cache.Topic {
	if name, exact := p.Fields.RequiresExactMatch(nameField); exact {
		return cache.Topic{Facet: cache.Facet{Sort: cache.Name}, Value: name}
	}
	switch {
	case len(p.fields) > 0:
		return cache.Topic{Facet: cache.Facet{Sort: cache.Field, Key: p.fields[0]}, Value: p.fields[1]}
	case p.namespace != "":
		return cache.Topic{Facet: cache.Facet{Sort: cache.Namespace}, Value: p.namespace}
	case len(p.labels) > 0:
		return cache.Topic{Facet: cache.Facet{Sort: cache.Label, Key: p.labels[0]}, Value: p.labels[1]}
	}
	return cache.Topic{}
}

// indexedTopic is topic, with an index for it if the picker would otherwise scan the whole collection.
func (p *picker) indexedTopic(ctx context.Context, objects *cache.Collection) cache.Topic {
	topic := p.topic()
	if p.namespace == "" {
		objects.Index(ctx, topic)
	}
	return topic
}
