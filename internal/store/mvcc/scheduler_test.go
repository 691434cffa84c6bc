package mvcc

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/keelson/keelson/internal/must"
)

func TestSweepThatIsGivenUpJustBeforePebbleCompacts(t *testing.T) {
	for round := range 20 {
		synctest.Test(t, func(t *testing.T) {
			ctx, giveUp := context.WithCancel(t.Context())
			opts := options(t)
			opts.FS = errorfs.Wrap(opts.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpRemove && strings.Contains(op.Path, valuesPrefix) {
					giveUp()
				}
				return nil
			}))
			s := must.Get(Open("state", opts))
			w := s.Write()
			w.Put([]byte("k"), []byte("v"), 0)
			w.EndRevision()
			w.Delete([]byte("k"))
			w.EndRevision()
			must.Pass(t, w.Compact(w.Revision()))
			commit(t, w)
			if err := s.Sweep(ctx, true); !errors.Is(err, context.Canceled) {
				must.Pass(t, err)
			}
			if ctx.Err() == nil {
				t.Error("the sweep has removed no file")
			}
			if round%2 == 0 { // Else the store closes while the compaction still waits.
				synctest.Wait()
				must.Pass(t, s.Sweep(t.Context(), true))
			}
			must.Pass(t, s.Close())
		})
	}
}
