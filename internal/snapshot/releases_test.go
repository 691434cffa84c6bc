package snapshot

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/crypto/bcrypt"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/store/watch"
)

// TestFilesOfEachRelease opens what each release saved after the same requests. Add a file for a new format, and never change one.
//
//	lease 7 of 600 s; put a=one, gone=soon, a=two, held=yes with the lease; delete gone; put a=three; compact at 4
//	role reader, which may read from a to b; users root and ann, who is a reader, with the password "secret"; authentication on
func TestFilesOfEachRelease(t *testing.T) {
	for _, name := range []string{"etcd-3.4.23", "etcd-3.5.36", "etcd-3.6.17", "etcd-3.7.4", "keelson-format-1"} {
		t.Run(name, func(t *testing.T) {
			packed := must.Get(os.Open(filepath.Join("testdata", name+".db.gz")))
			defer func() { must.Do(packed.Close()) }()
			m := restored(t, open(t, write(t, must.Get(io.ReadAll(must.Get(gzip.NewReader(packed))))), Options{}), 0)

			got := fmt.Sprintln("revisions", m.Status().CompactedRevision, "to", m.Status().Revision)
			history := m.Watch(watch.Options{Key: []byte{0}, End: []byte{0}, Start: 4})
			defer history.Close()
			for _, e := range must.Get(history.Next(ctx)).Events {
				got += fmt.Sprintf("%d %v %s=%s version %d\n", e.Kv.ModRevision, e.Type, e.Kv.Key, e.Kv.Value, e.Kv.Version)
			}
			lease := must.Get(m.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: 7, Keys: true}))
			ann, may := must.Get(m.Auth().User("ann")), must.Get(m.Auth().Role("reader")).KeyPermission[0]
			got += fmt.Sprintf("lease of %d s holds %s\n", lease.GrantedTTL, lease.Keys)
			got += fmt.Sprintf("authentication %v; ann is %v, to %v %s to %s\n", m.Auth().Enabled, ann.Roles, may.PermType, may.Key, may.RangeEnd)
			must.Do(bcrypt.CompareHashAndPassword(ann.Password, []byte("secret")))

			const want = `revisions 4 to 7
4 PUT a=two version 2
5 PUT held=yes version 1
6 DELETE gone= version 0
7 PUT a=three version 3
lease of 600 s holds [held]
authentication true; ann is [reader], to READ a to b
`
			if got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}
