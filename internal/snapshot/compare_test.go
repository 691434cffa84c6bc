package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/must"
)

// composed has 50 keys, a lease, a user and a role, before change has had its way.
func composed(t *testing.T, change func(*Content, []*mvccpb.KeyValue)) *File {
	var keys []*mvccpb.KeyValue
	for i := range int64(50) {
		keys = append(keys, &mvccpb.KeyValue{Key: fmt.Append(nil, "k", i), Value: []byte("v"), CreateRevision: i + 2, ModRevision: i + 2, Version: 1})
	}
	content := Content{Revision: 60, Leases: map[int64]int64{10: 60}, Auth: Auth{
		usersBucket: {"ann": must.Get(proto.Marshal(&authpb.User{Name: []byte("ann"), Password: []byte("hash")}))},
		rolesBucket: {"reader": must.Get(proto.Marshal(&authpb.Role{Name: []byte("reader")}))},
	}}
	content.Keys = func(visit func(*mvccpb.KeyValue) error) error {
		for _, kv := range keys {
			if err := visit(kv); err != nil {
				return err
			}
		}
		return nil
	}
	change(&content, keys)
	file := must.Get(os.Create(filepath.Join(t.TempDir(), "snapshot.db")))
	must.Do(content.Write(file))
	opened := must.Get(Adopt(file.Name(), file, Options{}))
	t.Cleanup(func() { must.Do(opened.Close()) })
	return opened
}

func TestCompareNamesEachDifference(t *testing.T) {
	from := composed(t, func(*Content, []*mvccpb.KeyValue) {})
	to := composed(t, func(c *Content, keys []*mvccpb.KeyValue) {
		keys[0].Value, keys[1].Lease, keys[2].Key, keys[49].ModRevision, keys[49].Version = []byte("w"), 10, []byte("other"), 55, 2
		c.Revision, c.Leases[10], c.Leases[11] = 59, 30, 30
		c.Auth[usersBucket]["ann"] = must.Get(proto.Marshal(&authpb.User{Name: []byte("ann")}))
		c.Auth[authBucket], c.Auth[rolesBucket] = map[string][]byte{authEnabledKey: {1}}, nil
	})
	keyDifferences := []string{
		`key "k0" differs in its value`, `key "k1" differs in its lease (0, then 10)`, `key "k2" is missing`,
		`key "k49" differs in its mod revision (51, then 55), its version (1, then 2)`, `key "other" is extra`,
	}
	want := append([]string{
		"the store's revision has gone back from 60 to 59", "whether authentication is on has changed from false to true",
		`user "ann" differs in its password or roles`, `role "reader" is missing`, `lease "a" differs in its TTL (60, then 30)`, `lease "b" is extra`,
	}, keyDifferences...)
	var got []string
	report := func(difference string) { got = append(got, difference) }
	if keys := must.Get(Compare(t.Context(), from, from, report)); keys != 50 || got != nil {
		t.Errorf("with itself: %d keys, and %q", keys, got)
	}
	if must.Get(Compare(t.Context(), from, to, report)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	got = nil
	keys := must.Get(compareKeys(t.Context(), from, to, 5*keyOverhead, report))
	if slices.Sort(got); keys != 50 || !slices.Equal(got, keyDifferences) {
		t.Errorf("in many passes: %d keys, and %q", keys, got)
	}
}
