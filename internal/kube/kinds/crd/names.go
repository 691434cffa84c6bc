package crd

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

type crdNames = apiextv1.CustomResourceDefinitionNames

// A nameTable knows which names are taken in each group: by stored CRDs, and by writes still on their way.
type nameTable struct {
	// wake is told of each CRD that waits for a name, whenever a name of its group may have come free.
	wake func(crdName string)

	mu     sync.Mutex
	groups map[string][]*claim
}

type claim struct {
	crdName string
	names   crdNames
	stored  bool
	// waiting says that the stored CRD asks for names that it hasn't got.
	waiting bool
}

func newNameTable(wake func(crdName string)) *nameTable {
	return &nameTable{wake: wake, groups: map[string][]*claim{}}
}

// groupOf reads the group from a CRD's name, which is its plural and its group.
func groupOf(crdName string) string {
	_, group, _ := strings.Cut(crdName, ".")
	return group
}

// record notes the names that a stored CRD has.
func (t *nameTable) record(obj *crd) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := &claim{crdName: obj.Name, names: obj.Status.AcceptedNames, stored: true, waiting: wantsNames(obj)}
	t.add(next)
	t.remove(obj.Name, func(c *claim) bool { return c.stored && c != next })
}

// forget frees the names of a CRD that is gone.
func (t *nameTable) forget(crdName string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(crdName, func(c *claim) bool { return c.stored })
}

func (t *nameTable) add(c *claim) {
	group := groupOf(c.crdName)
	t.groups[group] = append(t.groups[group], c)
}

// remove drops one of a CRD's claims, and wakes the CRDs that wait unless it still holds the same names.
func (t *nameTable) remove(crdName string, match func(*claim) bool) {
	group := groupOf(crdName)
	claims := t.groups[group]
	i := slices.IndexFunc(claims, func(c *claim) bool { return c.crdName == crdName && match(c) })
	if i < 0 {
		return
	}
	freed := claims[i].names
	claims = slices.Delete(claims, i, i+1)
	if t.groups[group] = claims; len(claims) == 0 {
		delete(t.groups, group)
	}
	if slices.ContainsFunc(claims, func(c *claim) bool { return c.crdName == crdName && sameNames(c.names, freed) }) {
		return
	}
	for _, c := range claims {
		if c.waiting {
			t.wake(c.crdName)
		}
	}
}

// accept gives obj those of its names that are free, and holds them until release.
// It returns the last conflict that it met, if any.
func (t *nameTable) accept(obj *crd) (last *conflict, release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := takenNames{sets.New[string](), sets.New[string]()}
	taken.add(&obj.Status.AcceptedNames)
	for _, c := range t.groups[groupOf(obj.Name)] {
		if c.crdName != obj.Name {
			taken.add(&c.names)
		}
	}
	last = grant(obj.Spec.Names, &obj.Status.AcceptedNames, taken)
	held := &claim{crdName: obj.Name, names: *obj.Status.AcceptedNames.DeepCopy()}
	t.add(held)
	return last, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.remove(held.crdName, func(c *claim) bool { return c == held })
	}
}

type conflict struct{ reason, message string }

// takenNames are sets, because a CRD may have any number of short names, and every write waits for the table's lock.
type takenNames struct{ resources, kinds sets.Set[string] }

func (t takenNames) add(n *crdNames) {
	t.resources.Insert(n.Plural, n.Singular).Insert(n.ShortNames...)
	t.kinds.Insert(n.Kind, n.ListKind)
}

// maxNamedConflicts bounds the short names that a condition lists.
const maxNamedConflicts = 100

// grant copies each wanted name that isn't taken into accepted. Short names are granted all or none.
func grant(wanted crdNames, accepted *crdNames, taken takenNames) (last *conflict) {
	check := func(name string, among sets.Set[string]) error {
		if among.Has(name) {
			return fmt.Errorf("%q is already in use", name)
		}
		return nil
	}
	grantOne := func(reason, name string, into *string, among sets.Set[string]) {
		if err := check(name, among); err != nil && name != *into {
			last = &conflict{reason, err.Error()}
		} else {
			*into = name
		}
	}
	grantOne("PluralConflict", wanted.Plural, &accepted.Plural, taken.resources)
	grantOne("SingularConflict", wanted.Singular, &accepted.Singular, taken.resources)
	var refusals []error
	own := sets.New(accepted.ShortNames...)
	for _, name := range wanted.ShortNames {
		if err := check(name, taken.resources); err != nil && !own.Has(name) && len(refusals) < maxNamedConflicts {
			refusals = append(refusals, err)
		}
	}
	if err := utilerrors.NewAggregate(refusals); err != nil {
		last = &conflict{"ShortNamesConflict", err.Error()}
	} else {
		accepted.ShortNames = wanted.ShortNames
	}
	grantOne("KindConflict", wanted.Kind, &accepted.Kind, taken.kinds)
	grantOne("ListKindConflict", wanted.ListKind, &accepted.ListKind, taken.kinds)
	accepted.Categories = wanted.Categories
	return last
}

func sameNames(a, b crdNames) bool {
	return a.Plural == b.Plural && a.Singular == b.Singular && a.Kind == b.Kind && a.ListKind == b.ListKind &&
		slices.Equal(a.ShortNames, b.ShortNames) && slices.Equal(a.Categories, b.Categories)
}
