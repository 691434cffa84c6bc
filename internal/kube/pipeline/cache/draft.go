package cache

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// A draft is what an entry will be once it is ready, made from the object that its writer has in hand.
// It spares the entry decoding what was just encoded. Only the resourceVersion is still to be filled in.
type draft struct {
	stored []byte
	ready  *Ready
	blank  []byte // the part of ready.Raw that is left for the resourceVersion
}

// newDraft makes obj what a read would give. It returns nil where only decoding can tell.
func (c *Collection) newDraft(obj kind.Object, stored []byte, likelyRevision int64) *draft {
	k := c.resource.Stored()
	exact := c.resource.JSON || c.resource.ReadsBackAlike
	if !exact || obj.GetObjectKind().GroupVersionKind() != k.GVK() || codec.AsRead(obj, k, c.resource) != nil {
		return nil
	}
	defer obj.SetResourceVersion(obj.GetResourceVersion())
	mark := strings.Repeat("~", len(strconv.FormatInt(likelyRevision, 10)))
	ready, err := c.newReady(obj, k, mark)
	if err != nil {
		return nil
	}
	at := bytes.Index(ready.Raw, []byte(mark))
	if at < 0 || bytes.Contains(ready.Raw[at+1:], []byte(mark)) { // The object's own text has the mark too.
		return nil
	}
	return &draft{stored: stored, ready: ready, blank: ready.Raw[at:][:len(mark)]}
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
	return d.ready
}
