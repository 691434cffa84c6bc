package cache

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// A draft is what an entry will be once it is ready, made from the object that its writer has in hand.
//
// A write reaches the cache as any other server's does: as bytes in the store's feed. Making those ready means
// decoding what was encoded a moment ago, and encoding it again with its resourceVersion. So the writer encodes the
// object beforehand, with a placeholder as long as the revision that it expects, and leaves that under the key.
// The entry takes the draft if the stored bytes are the writer's and the revision fits the placeholder. Otherwise,
// as when the writer lost a race, it decodes as usual.
type draft struct {
	stored []byte
	ready  *Ready
	blank  []byte // the part of ready's bytes that is left for the resourceVersion
}

// Draft tells the collection of a value that is about to be written, and of the object in it, which it may prune and default.
// The caller discards the draft once it has called Written, or has failed.
func (c *Collection) Draft(key string, obj kind.Object, stored []byte) (discard func()) {
	d := c.newDraft(obj, stored, c.cache.Revision()+1)
	if d == nil {
		return func() {}
	}
	c.drafts.Store(key, d)
	return func() { c.drafts.CompareAndDelete(key, d) }
}

// Written returns the entry of a write that the cache has seen, even if another has replaced it since.
func (c *Collection) Written(ctx context.Context, key string, revision int64, stored []byte) *Entry {
	entry, _ := c.Get(key)
	if entry == nil || entry.Revision != revision {
		entry = &Entry{Key: key, Revision: revision, collection: c, size: uint32(len(stored)), stored: stored}
	}
	_, _ = entry.Ready(ctx) // While the draft is there. Whoever reads the entry is told of a failure.
	return entry
}

// newDraft makes obj what a read would give. It returns nil where only decoding can tell.
func (c *Collection) newDraft(obj kind.Object, stored []byte, likelyRevision int64) *draft {
	k := c.resource.Stored()
	exact := c.resource.JSON || c.resource.ReadsBackAlike
	if !exact || obj.GetObjectKind().GroupVersionKind() != k.GVK() || codec.AsRead(obj, k, c.resource) != nil {
		return nil
	}
	defer obj.SetResourceVersion(obj.GetResourceVersion())
	placeholder := strings.Repeat("~", len(strconv.FormatInt(likelyRevision, 10)))
	obj.SetResourceVersion(placeholder)
	raw, err := codec.Marshal(obj, c.folder.Format())
	at := bytes.Index(raw, []byte(placeholder))
	if err != nil || at < 0 || bytes.Contains(raw[at+1:], []byte(placeholder)) { // The object's own text has the placeholder too.
		return nil
	}
	ready := c.describe(obj, codec.Encoded(slices.Clip(raw), c.folder.Format(), k))
	return &draft{stored: stored, ready: ready, blank: raw[at:][:len(placeholder)]}
}

// takeDraft returns the entry ready to send, if its writer left a draft that fits.
func (e *Entry) takeDraft() *Ready {
	found, _ := e.collection.drafts.Load(e.Key)
	d, _ := found.(*draft)
	version := strconv.FormatInt(e.Revision, 10)
	if d == nil || len(version) != len(d.blank) || !bytes.Equal(d.stored, e.stored) || !e.collection.drafts.CompareAndDelete(e.Key, d) {
		return nil
	}
	copy(d.blank, version)
	d.ready.Item = d.ready.Shared()
	return d.ready
}
