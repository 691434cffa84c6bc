package task

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/must"
)

func TestOnlyTheStoragesOwnWordIsEvidence(t *testing.T) {
	refuse := func(status int, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}
	}
	listing := func(object http.HandlerFunc, contents string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("list-type") {
				w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
				object(w, r)
				return
			}
			_, _ = fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", contents)
		}
	}
	maintenancePage := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		_, _ = fmt.Fprint(w, "<!DOCTYPE html>\n<html><body><h1>Back soon</h1></body></html>")
	}
	const key = "c_v9_2027-01-01-00:00:00"
	listed := "<Contents><Key>" + key + "</Key></Contents>"
	for name, c := range map[string]struct {
		server http.HandlerFunc
		ruined bool
	}{
		"absent":          {listing(refuse(http.StatusNotFound, "NoSuchKey"), ""), true},
		"damaged":         {listing(refuse(http.StatusOK, "not a snapshot"), listed), true},
		"forbidden":       {refuse(http.StatusForbidden, "AccessDenied"), false},
		"no bucket":       {refuse(http.StatusNotFound, "NoSuchBucket"), false},
		"a proxy's 404":   {http.NotFound, false},
		"a proxy's page":  {maintenancePage, false},
		"listed, but 404": {listing(http.NotFound, listed), false},
		"cut short":       {listing(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, listed), false},
	} {
		server, secret := httptest.NewServer(c.server), t.TempDir()
		write(secret+"/credentials", []byte("[default]\naws_access_key_id=id\naws_secret_access_key=key\nregion=here\n"))
		storage := Storage{S3: &S3{Endpoint: server.URL, ForcePathStyle: true, SecretDir: secret}}
		for _, source := range []Source{{Storage: storage, Path: "bucket/" + key}, {Storage: storage, Series: Series{Prefix: "bucket/c"}, SkipDamaged: true}} {
			if got := run(t, Task{Inspect: &source}); got.Problem == "" || got.Ruined != c.ruined {
				t.Errorf("%s, path %q: %+v", name, source.Path, got)
			}
		}
		server.Close()
	}
}

func TestALaterEtcdsDatabaseIsNotRuined(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "member", "snap", "db")
	write(filepath.Join(dir, "member", "wal", "0.wal"), []byte("entries"))
	write(path, database(t, 7))
	db := must.Get(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	must.Do(db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("storageVersion"), []byte("3.8.0"))
	}))
	must.Do(db.Close())
	if got := run(t, Task{Inspect: &Source{DataDir: dir}}); got.Ruined || !strings.Contains(got.Problem, "3.8.0") {
		t.Errorf("got %+v", got)
	}
}

func TestPruningSparesWhatARestoreNeeds(t *testing.T) {
	m, endpoint := startMember(t, 1)
	backup := &Backup{From: Store{Endpoints: []string{endpoint}}, To: Storage{Dir: t.TempDir()}, Series: Series{Prefix: "c", Owner: "0a"}, Keep: 1}
	backup.Spare = []string{run(t, Task{Backup: backup}).Path}
	for range 2 {
		m.revision.Add(1)
		run(t, Task{Backup: backup})
	}
	if files := must.Get(os.ReadDir(backup.To.Dir)); len(files) != 2 || files[0].Name() != backup.Spare[0] {
		t.Errorf("the volume holds %v", files)
	}
}
