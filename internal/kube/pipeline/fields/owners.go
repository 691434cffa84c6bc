package fields

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// The memos are shared by all managers, so that their size doesn't grow with the number of kinds.
var (
	// parsed maps an entry's fieldsV1 to its claim.
	parsed = lru.New(256)
	// sound has the hashes of texts that parse has left as they are. Such a text is parsed again only for a write that may change it.
	sound     [1 << 16]atomic.Uint64
	soundSeed = maphash.MakeSeed()
	// created maps the shape of a new object to the fieldsV1 of its creator.
	created = lru.New(256)
)

// maxMemoText is the longest text that a memo takes as a key.
const maxMemoText = 8 << 10

type memoKey struct{ scope, text string }

func memoise[V any](memo *lru.Cache, key memoKey, compute func() (V, bool)) (V, bool) {
	if known, ok := memo.Get(key); ok {
		return known.(V), true
	}
	result, ok := compute()
	if ok && len(key.text) <= maxMemoText {
		memo.Add(key, result)
	}
	return result, ok
}

// A claim is a set of fields. Claims are shared, so a set is never changed.
type claim struct {
	// set is nil if encoded is sound and hasn't been parsed.
	set *fieldpath.Set
	// encoded is the set as the library writes it, or empty if that isn't known yet.
	encoded string
}

func (c claim) encode() (string, bool) {
	if c.encoded != "" {
		return c.encoded, true
	}
	encoded, err := c.set.ToJSON()
	return string(encoded), err == nil
}

// An owner is an entry of managedFields, read.
type owner struct {
	manager     string
	operation   metav1.ManagedFieldsOperationType
	subresource string
	time        *metav1.Time
	claim
}

func (o owner) is(other owner) bool {
	return o.manager == other.manager && o.operation == other.operation && o.subresource == other.subresource
}

// release gives up fields, and reports whether there were any to give up.
func (o *owner) release(fields *fieldpath.Set) bool {
	if fields.Empty() || o.set.Intersection(fields).Empty() {
		return false
	}
	o.claim = claim{set: o.set.Difference(fields)}
	return true
}

// maxOwners is the number of updaters past which the library merges the oldest.
const maxOwners = 10

// readOwners fails for entries that need more than set algebra: many, malformed, repeated, or of another version or schema.
func (q *quick) readOwners(entries []metav1.ManagedFieldsEntry) ([]owner, bool) {
	if len(entries) >= maxOwners {
		return nil, false
	}
	owners := make([]owner, 0, len(entries)+1)
	for _, e := range entries {
		o := owner{manager: e.Manager, operation: e.Operation, subresource: e.Subresource, time: e.Time}
		known := e.Operation == metav1.ManagedFieldsOperationApply || e.Operation == metav1.ManagedFieldsOperationUpdate
		if !known || e.APIVersion != q.apiVersion || e.FieldsType != fieldsType || e.FieldsV1 == nil || slices.ContainsFunc(owners, o.is) {
			return nil, false
		}
		if o.encoded = e.FieldsV1.GetRawString(); !q.isSound(o.encoded) && !q.open(&o) {
			return nil, false
		}
		owners = append(owners, o)
	}
	return owners, true
}

func (q *quick) soundSlot(text string) (slot *atomic.Uint64, hash uint64) {
	hash = maphash.Comparable(soundSeed, memoKey{q.schemaID, text})
	return &sound[hash%uint64(len(sound))], hash
}

func (q *quick) isSound(text string) bool {
	slot, hash := q.soundSlot(text)
	return slot.Load() == hash
}

// open gives an owner its set.
func (q *quick) open(o *owner) (ok bool) {
	if o.set != nil {
		return true
	}
	o.claim, ok = memoise(parsed, memoKey{q.schemaID, o.encoded}, func() (claim, bool) { return q.parse(o.encoded) })
	return ok
}

func (q *quick) parse(text string) (c claim, ok bool) {
	c.set = fieldpath.NewSet()
	if c.set.FromJSON(strings.NewReader(text)) != nil {
		return c, false
	}
	if q.isSound(text) {
		return claim{c.set, text}, true
	}
	if reconciled, err := typed.ReconcileFieldSetWithSchema(c.set, q.empty); reconciled != nil || err != nil {
		return c, false
	}
	// A client may have sent the entry back in another layout, which must not count as a change.
	if c.encoded, ok = c.encode(); ok && c.encoded == text && !c.set.Empty() {
		slot, hash := q.soundSlot(text)
		slot.Store(hash)
	}
	return c, ok
}

const fieldsType = "FieldsV1"

// writeOwners stores in obj those that still own something, in the library's order.
func (q *quick) writeOwners(obj kind.Object, owners []owner) bool {
	owners = slices.DeleteFunc(owners, func(o owner) bool { return o.set != nil && o.set.Empty() })
	slices.SortFunc(owners, func(a, b owner) int {
		return cmp.Or(cmp.Compare(a.operation, b.operation), cmp.Compare(seconds(a.time), seconds(b.time)),
			cmp.Compare(a.manager, b.manager), cmp.Compare(a.subresource, b.subresource))
	})
	var entries []metav1.ManagedFieldsEntry
	for _, o := range owners {
		encoded, ok := o.encode()
		if !ok {
			return false
		}
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: o.manager, Operation: o.operation, Subresource: o.subresource, APIVersion: q.apiVersion,
			Time: o.time.DeepCopy(), FieldsType: fieldsType, FieldsV1: metav1.NewFieldsV1(encoded),
		})
	}
	setEntries(obj, entries)
	return true
}

func seconds(t *metav1.Time) int64 {
	if t == nil {
		return 0
	}
	return t.Unix()
}

func now() *metav1.Time { return &metav1.Time{Time: time.Now().UTC()} }
