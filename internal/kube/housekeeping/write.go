package housekeeping

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

// edit changes an object, unless it is gone or another has taken its name.
func (h *house) edit(ctx context.Context, o *object, change func(kind.Object)) error {
	return work.EditIfSame(o.uid, change, func(edit func(kind.Object) error) (kind.Object, error) {
		return h.update(ctx, o.address, edit)
	})
}

var errOutdated = errors.New("the object is no longer the one that was judged")

func (h *house) removeFinalizer(ctx context.Context, o *object, finalizer string) error {
	return h.edit(ctx, o, func(obj kind.Object) {
		obj.SetFinalizers(orNil(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == finalizer })))
	})
}

// orNil makes a custom object lose a list's field with its last item.
func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}

// forEach writes to objects side by side, and returns one failure for each resource:
// the first by its text, so that a report doesn't change from round to round.
func forEach(ctx context.Context, objects []*object, write func(*object) error) map[*resource]error {
	var (
		writes   errgroup.Group
		mu       sync.Mutex
		failures = map[*resource]error{}
	)
	writes.SetLimit(concurrentWrites)
	for _, o := range objects {
		writes.Go(func() error {
			err := ctx.Err()
			if err == nil {
				err = work.Contain(func() error { return write(o) })
			}
			mu.Lock()
			defer mu.Unlock()
			if known := failures[o.resource]; err != nil && (known == nil || err.Error() < known.Error()) {
				failures[o.resource] = err
			}
			return nil
		})
	}
	_ = writes.Wait() // Failures are in the map.
	return failures
}

func joined(failures map[*resource]error) error {
	return errors.Join(slices.Collect(maps.Values(failures))...)
}
