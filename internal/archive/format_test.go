package archive

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
)

// The sample never changes. It follows an etcd with authentication, and has a snapshot, timed and late segments, and users.
func TestFormat1Opens(t *testing.T) {
	const dir = "testdata/format1"
	status := statusOf(dir)
	if status.Pieces != 16 || len(status.Problems) > 0 || len(status.Spans) != 1 || len(status.Spans[0].Untimed) != 1 {
		t.Fatalf("the status is %+v", status)
	}
	for _, c := range []struct {
		when   When
		values map[string]string
		users  []string
		ttls   []int64
	}{
		{When{Revision: 4}, map[string]string{"/a": "1"}, []string{"root"}, nil},
		{When{Time: time.UnixMilli(1798896230000)}, map[string]string{"/a": "2"}, []string{"ann", "root"}, nil},
		// The lease was granted while no follower ran, so its TTL is in a later segment than its key.
		{When{Revision: 7}, map[string]string{"/a": "3", "/leased": "x"}, []string{"ann", "root"}, []int64{3600}},
		{When{}, map[string]string{"/b": "1", "/leased": "x"}, []string{"ann", "root"}, []int64{3600}},
	} {
		restored, moment := restore(t, dir, c.when, 0)
		values := map[string]string{}
		for _, kv := range keysAt(restored, 0) {
			values[string(kv.Key)] = string(kv.Value)
		}
		users, ttls := restored.Auth().UserNames(), slices.Collect(maps.Values(leasesOf(restored)))
		if !maps.Equal(values, c.values) || !slices.Equal(users, c.users) || !slices.Equal(ttls, c.ttls) || !restored.Auth().Enabled {
			t.Errorf("%s has %v, the users %v and the TTLs %v", moment, values, users, ttls)
		}
	}
	must.Do(open(dir).Read(ctx, func(c *Catalog) error {
		versions, err := c.Versions(ctx, "/a")
		if len(versions) != 4 {
			t.Errorf("the key's versions are %v", versions)
		}
		return err
	}))
}
