package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
	scope     string // the prefix of the keys in the call's namespace
	only      string // the one key that can match, if there is but one
	ownFields bool   // whether a field beyond the names is asked for
	// What an object must have, as far as the selectors ask for exact values.
	labels, fields []string // Keys and values in turn.
	needs          cache.Fingerprint
}

func (e *Endpoint) newPicker(c *Call, selector kind.Selector) (*picker, error) {
	p := &picker{Selector: selector, endpoint: e, scope: cache.Key(c.Namespace, "")}
	if p.Labels == nil {
		p.Labels = labels.Everything()
	}
	if p.Fields == nil {
		p.Fields = fields.Everything()
	}
	for _, r := range p.Fields.Requirements() {
		generic := len(e.Kind.Fields) == 0 && e.Kind.Custom == nil
		if r.Field == nameField || r.Field == namespaceField && (generic || e.Kind.Namespaced && !e.Kind.NoNamespaceField) {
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
	p.needs = cache.FingerprintOf(cache.NewPairs(p.labels...), cache.NewPairs(p.fields...))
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
	if may, err := p.mayPick(ctx, entry); !may || !p.needsVersion() {
		return may, err
	}
	ready, err := entry.In(ctx, p.endpoint.Kind)
	return err == nil && p.matchesFields(entry, ready), err
}

// needsVersion reports whether only an object in the endpoint's version can tell if it is selected.
func (p *picker) needsVersion() bool { return p.ownFields && len(p.endpoint.served.Versions) > 1 }

// mayPick is picks as far as that takes no conversion.
func (p *picker) mayPick(ctx context.Context, entry *cache.Entry) (bool, error) {
	if entry == nil || !entry.MayHave(p.needs) {
		return false, nil
	}
	if !strings.HasPrefix(entry.Key, p.scope) || p.only != "" && entry.Key != p.only {
		return false, nil
	}
	if p.all() {
		return true, nil
	}
	ready, err := entry.Ready(ctx)
	if err != nil || !p.Labels.Matches(&ready.Labels) {
		return false, err
	}
	return p.Fields.Empty() || p.needsVersion() || p.matchesFields(entry, ready), nil
}

func (p *picker) matchesFields(entry *cache.Entry, ready *cache.Ready) bool {
	namespace, name := entry.Names()
	return p.Fields.Matches(&entryFields{namespace, name, ready.Fields})
}

// maxBatch is how many entries a scan gathers before it has them converted, if they need that, in one go.
const maxBatch = 250

// scan visits the selected entries from a key on, up to a limit if that isn't 0. If it stops before the last entry, next is where to go on.
func (p *picker) scan(ctx context.Context, snapshot cache.Snapshot, from string, limit int64, visit func(*cache.Entry, codec.Item) error) (next string, err error) {
	var (
		batch   []*cache.Entry
		readies []*cache.Ready
		visited int64
		last    string
	)
	flush := func() (err error) {
		readies, err = cache.AppendIn(ctx, readies[:0], batch, p.endpoint.Kind)
		for i := 0; err == nil && i < len(batch); i++ {
			if !p.needsVersion() || p.matchesFields(batch[i], readies[i]) {
				visited, last = visited+1, batch[i].Key
				err = visit(batch[i], readies[i].Item)
			}
		}
		batch = batch[:0]
		return err
	}
	scanErr := snapshot.Scan(ctx, p.scope, max(from, p.only), func(entry *cache.Entry) bool {
		if p.only != "" && entry.Key != p.only {
			return false
		}
		if limit > 0 && visited == limit {
			next = last + "\x00"
			return false
		}
		var may bool
		if may, err = p.mayPick(ctx, entry); !may {
			return err == nil
		}
		// Nothing past the page is converted, since its failure isn't this page's.
		if batch = append(batch, entry); len(batch) == maxBatch || visited+int64(len(batch)) == limit {
			err = flush()
		}
		return err == nil
	})
	if err = cmp.Or(scanErr, err); err != nil {
		return "", err
	}
	return next, flush()
}

// topic is the narrowest thing that all selected objects have in common.
func (p *picker) topic() cache.Topic {
	if p.only != "" {
		return cache.Topic{Facet: cache.Facet{Sort: cache.Identity}, Value: p.only}
	}
	if name, exact := p.Fields.RequiresExactMatch(nameField); exact {
		return cache.Topic{Facet: cache.Facet{Sort: cache.Name}, Value: name}
	}
	switch {
	case len(p.fields) > 0:
		return cache.Topic{Facet: cache.Facet{Sort: cache.Field, Key: p.fields[0]}, Value: p.fields[1]}
	case p.scope != "":
		return cache.Topic{Facet: cache.Facet{Sort: cache.Namespace}, Value: strings.TrimSuffix(p.scope, "/")}
	case len(p.labels) > 0:
		return cache.Topic{Facet: cache.Facet{Sort: cache.Label, Key: p.labels[0]}, Value: p.labels[1]}
	}
	return cache.Topic{}
}

// indexedTopic is topic, with an index for it if the picker would otherwise scan the whole collection.
func (p *picker) indexedTopic(ctx context.Context, objects *cache.Collection) cache.Topic {
	topic := p.topic()
	if p.scope == "" {
		objects.Index(ctx, topic)
	}
	return topic
}
