// Package undo puts objects from an archive back into a live cluster, through its API.
//   - A plan is made from reads alone, and shown before anything is written.
//   - Nothing is deleted, and in a namespace nothing that exists is overwritten unless that is asked for.
//   - A run that fails can be repeated: it goes on where the last one stopped.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/history"
)

// fieldManager owns an object from its creation until its owners and its own managers have been put back.
const fieldManager = "keelson-undo"

// A Request says what to bring back.
type Request struct {
	Ref history.Ref
	// When is nil for the moment before the last deletion or change.
	When *archive.When
	// Overwrite replaces the objects of a namespace that exist and differ.
	Overwrite bool
}

type action string

const (
	create    action = "create"
	overwrite action = "overwrite"
	// finish completes an object that an earlier run created.
	finish action = "finish"
	keep   action = "keep"
	skip   action = "skip"
)

// A step is what happens to one object.
type step struct {
	*history.Object
	action action
	notes  []string
	// live is nil while the cluster has no object of that name.
	live *unstructured.Unstructured
	// volume is the retained volume to which a claim is bound again.
	volume *unstructured.Unstructured
}

func (s *step) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// A Plan is the steps that bring a moment back, in order.
type Plan struct {
	Moment archive.Moment
	steps  []*step
	// byUID finds a step by the UID that its object had.
	byUID   map[types.UID]*step
	cluster dynamic.Interface
	// findResource tells where an owner's kind is served.
	findResource ResourceFinder
}

// NewPlan reads the archive and the cluster.
func NewPlan(ctx context.Context, reader *history.Reader, cluster dynamic.Interface, find ResourceFinder, request Request) (*Plan, error) {
	p := &Plan{cluster: cluster, findResource: find, byUID: map[types.UID]*step{}}
	var err error
	if request.When != nil {
		p.Moment, err = reader.Find(ctx, *request.When)
	} else {
		p.Moment, err = p.beforeLastChange(ctx, reader, request.Ref)
	}
	if err != nil {
		return nil, err
	}
	target, err := reader.At(ctx, p.Moment, request.Ref)
	if err != nil {
		return nil, err
	} else if target == nil {
		return nil, fmt.Errorf("%s didn't exist at %s, and undo deletes nothing: see keelson history, and give another --at", request.Ref, p.Moment)
	}
	p.steps = []*step{{Object: target}}
	if isNamespace(request.Ref) {
		contents, err := reader.InNamespace(ctx, p.Moment, request.Ref.Name)
		if err != nil {
			return nil, err
		}
		p.steps = append(p.steps, inOrder(contents)...)
	}
	for _, s := range p.steps {
		p.byUID[s.GetUID()] = s
		if err := p.decide(ctx, s, request.Overwrite || !isNamespace(request.Ref)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func isNamespace(ref history.Ref) bool { return ref.GroupResource.String() == "namespaces" }

// beforeLastChange passes over the reports of controllers, and over an object's creation, which may be an earlier run's.
// For a namespace only a deletion counts, since a change to its labels says nothing about its content.
func (p *Plan) beforeLastChange(ctx context.Context, reader *history.Reader, ref history.Ref) (archive.Moment, error) {
	changes, err := reader.Changes(ctx, ref)
	if err == nil {
		err = p.checkIsLast(ctx, ref, changes[len(changes)-1])
	}
	if err != nil {
		return archive.Moment{}, err
	}
	for i, c := range slices.Backward(changes) {
		beginsDeletion := c.Deletes() && (i == 0 || !changes[i-1].Deletes())
		if beginsDeletion || !c.Deletes() && !isNamespace(ref) && c.Previous != nil && !c.OnlyStatus() && !unfinished(c.Previous) {
			return reader.Before(ctx, c.Version)
		}
	}
	return archive.Moment{}, fmt.Errorf("the archive has nothing to undo for %s: name a moment with --at", ref)
}

// ErrBehind says that the cluster has a change that the archive lacks, as it does for a moment after each.
var ErrBehind = errors.New("the archive lacks the last change")

// checkIsLast keeps an undo that comes right after a mistake from taking back the change before it too.
func (p *Plan) checkIsLast(ctx context.Context, ref history.Ref, last history.Change) error {
	if last.Deletes() {
		return nil
	}
	live, err := p.client(&step{Object: &history.Object{Ref: ref, Unstructured: last.Object}}).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("read %s: %w", ref, err)
	// Defaults that are applied on reading can make even the same version differ.
	case live.GetResourceVersion() == last.Object.GetResourceVersion(), reflect.DeepEqual(history.Content(live), history.Content(last.Object)):
		return nil
	}
	return fmt.Errorf("%w to %s: see that its follower runs, or name a moment with --at", ErrBehind, ref)
}

func unfinished(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == fieldManager })
}

func (p *Plan) client(s *step) dynamic.ResourceInterface {
	return p.cluster.Resource(s.GroupResource.WithVersion(s.GroupVersionKind().Version)).Namespace(s.Namespace)
}

func (p *Plan) decide(ctx context.Context, s *step, mayOverwrite bool) (err error) {
	if s.action == skip {
		return nil
	}
	switch s.live, err = p.client(s).Get(ctx, s.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		s.action, s.live = create, nil
		return p.foresee(ctx, s)
	case err != nil:
		return fmt.Errorf("read %s: %w", s.Ref, err)
	case s.live.GetDeletionTimestamp() != nil && s == p.steps[0]:
		return fmt.Errorf("%s is still being deleted: run this again when it has gone", s.Ref)
	case s.live.GetDeletionTimestamp() != nil:
		s.action = skip
		s.note("it is still being deleted: run this again when it has gone")
	case reflect.DeepEqual(withoutUIDs(s.live), withoutUIDs(s.Unstructured)) && !unfinished(s.live):
		s.action = keep
	case mayOverwrite || isMadeWithNamespace(s) && unfinished(cmp.Or(p.steps[0].live, &unstructured.Unstructured{})):
		s.action = overwrite
	case unfinished(s.live):
		s.action = finish
	default:
		s.action = keep
		s.note("it exists and differs: --overwrite would replace it")
	}
	return nil
}

// withoutUIDs leaves out the owners' UIDs too, which an earlier run has renewed.
func withoutUIDs(obj *unstructured.Unstructured) *unstructured.Unstructured {
	content := history.Content(obj)
	owners := content.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = ""
	}
	content.SetOwnerReferences(owners)
	return content
}

// Acts reports whether there is anything to write.
func (p *Plan) Acts() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.action != keep && s.action != skip })
}

// Print lists the steps.
func (p *Plan) Print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, s := range p.steps {
		_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\n", s.action, history.Printable(s.String()), s.takeNotes()) // Flush reports a failure.
	}
	return table.Flush()
}

func (s *step) takeNotes() string {
	defer func() { s.notes = nil }()
	return history.Printable(strings.Join(s.notes, "; "))
}
