package registry

import (
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apistorage "k8s.io/apiserver/pkg/storage"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/cache"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/trace"
)

const (
	// anyVersion is the resourceVersion of a client that takes whatever the cache has.
	anyVersion = "0"
	// futurePatience is how long a read waits for a resourceVersion that doesn't exist yet.
	futurePatience = 3 * time.Second
	// latestVersion, in a continue token, goes on with the list as it is now.
	latestVersion = -1
)

// A Query says what to list or watch.
type Query struct {
	kind.Selector
	ResourceVersion string
	Match           metav1.ResourceVersionMatch
	Limit           int64
	Continue        string
}

// A Page is a list, or part of one.
type Page struct {
	metav1.ListMeta
	Items   []codec.Item
	entries []*cache.Entry
}

// Get returns the object, at the given resourceVersion or later.
func (e *Endpoint) Get(c *Call, resourceVersion string) (codec.Item, error) {
	if e.Kind.Compute != nil {
		return e.computeOne(c)
	}
	objects, err := e.freshCollection(c, resourceVersion)
	if err != nil {
		return codec.Item{}, err
	}
	entry, err := objects.Get(c.key())
	if err != nil {
		return codec.Item{}, err
	}
	if entry == nil {
		return codec.Item{}, e.notFound(c)
	}
	item, err := e.item(c, entry)
	if err == nil && e.scales() {
		return e.scaleItem(item)
	}
	return item, err
}

// freshCollection waits until the cache has reached a resourceVersion, or with none every acknowledged write.
func (e *Endpoint) freshCollection(ctx context.Context, resourceVersion string) (*cache.Collection, error) {
	objects, err := e.served.collection(ctx)
	if err != nil {
		return nil, err
	}
	all := e.served.cache
	defer trace.EndStep(ctx, trace.Cache)
	if resourceVersion == "" {
		return objects, all.Sync(ctx)
	}
	revision, err := parseVersion(resourceVersion)
	if err != nil || revision <= all.Revision() {
		return objects, err
	}
	patience, cancel := context.WithTimeout(ctx, futurePatience)
	defer cancel()
	if err = all.Reach(patience, revision); errors.Is(err, context.DeadlineExceeded) {
		return nil, apistorage.NewTooLargeResourceVersionError(uint64(revision), uint64(all.Revision()), 1)
	}
	return objects, err
}

// List returns the objects that the query selects, in the order of their keys.
func (e *Endpoint) List(c *Call, query Query) (*Page, error) {
	if e.Kind.Compute != nil {
		return e.compute(c, query.Selector)
	}
	picker, err := e.newPicker(c, query.Selector)
	if err != nil {
		return nil, err
	}
	snapshot, from, err := e.snapshot(c, &query, picker)
	if err != nil {
		return nil, err
	}
	defer trace.EndStep(c, trace.Selecting)
	page := &Page{ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatInt(snapshot.Revision, 10)}}
	next, err := picker.scan(c, snapshot, from, query.Limit, func(entry *cache.Entry, item codec.Item) error {
		page.Items, page.entries = append(page.Items, item), append(page.entries, entry)
		return nil
	})
	if err != nil || next == "" {
		return page, expiredList(err, query, from, picker.scope)
	}
	if page.Continue, err = apistorage.EncodeContinue("/"+next, "/"+picker.scope, snapshot.Revision); err != nil {
		return nil, err
	}
	if picker.all() {
		remaining, err := snapshot.Count(c, picker.scope, next)
		page.RemainingItemCount = &remaining
		return page, expiredList(err, query, from, picker.scope)
	}
	return page, nil
}

// snapshot picks the revision that a query reads, and the key at which it starts.
func (e *Endpoint) snapshot(ctx context.Context, query *Query, picker *picker) (snapshot cache.Snapshot, from string, err error) {
	version := query.ResourceVersion
	exact := query.Match == metav1.ResourceVersionMatchExact || query.Match == "" && query.Limit > 0
	if query.Continue != "" {
		if version != "" && version != anyVersion {
			return snapshot, "", apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
		}
		key, revision, err := apistorage.DecodeContinue(query.Continue, "/"+picker.scope)
		if err != nil {
			return snapshot, "", apierrors.NewBadRequest("invalid continue token: " + Clip(err.Error()))
		}
		if from, version, exact = key[1:], "", true; revision > 0 {
			version = strconv.FormatInt(revision, 10)
		}
	} else if version == anyVersion {
		query.Limit = 0 // As on kube-apiserver, whose clients count on getting it all at once.
	}
	objects, err := e.freshCollection(ctx, version)
	if err != nil {
		return snapshot, "", err
	}
	if revision, _ := parseVersion(version); exact && revision > 0 { // freshCollection has checked it.
		snapshot, err = objects.Snapshot(revision, picker.topic()) // No index reaches into the past.
	} else {
		snapshot, err = objects.Snapshot(0, picker.indexedTopic(ctx, objects))
	}
	return snapshot, from, err
}

// expiredList words a revision that is gone. A client that was paging gets a token to go on with regardless.
func expiredList(err error, query Query, from, scope string) error {
	if _, expired := errors.AsType[*cache.ExpiredError](err); !expired {
		return err
	}
	if query.Continue == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	gone := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
		"Start a new list without it, or go on with the token in this answer, which may miss or repeat changes made since the first page.")
	if gone.ErrStatus.Continue, err = apistorage.EncodeContinue("/"+from, "/"+scope, latestVersion); err != nil {
		return err
	}
	return gone
}
