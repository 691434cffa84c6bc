package archive

import (
	"bytes"
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// A fingerprint tells whether a store's history passed through the state that the archive has at some revision.
// Cluster IDs can't: they follow from names and addresses, so a restore may keep one and two clusters may share one.
type fingerprint struct {
	Keys int64 `json:"keys"`
	// The witness is the key that was changed last.
	witness
	// Others are recently written keys, each in the place that its checksum picks. The last change alone may be one that two stores share, such as a deletion.
	Others [8]witness `json:"others"`
	// Auth is the state of users and roles that the archive holds.
	Auth authState `json:"auth"`
}

// A witness is a key's last change. If that deleted it, Revision is 0.
type witness struct {
	Key      []byte `json:"key,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	Sum      uint32 `json:"sum,omitempty"`
}

func witnessOf(kv *mvccpb.KeyValue) witness {
	if kv.Version == 0 {
		return witness{Key: kv.Key}
	}
	return witness{kv.Key, kv.ModRevision, checksum(kv.Value)}
}

type authState struct {
	Enabled  bool   `json:"enabled"`
	Revision uint64 `json:"revision"`
}

func askAuth(ctx context.Context, source Source) (authState, error) {
	status, err := source.AuthStatus(ctx)
	return authState{status.GetEnabled(), status.GetAuthRevision()}, err
}

// change takes in a change to the store.
func (f *fingerprint) change(kv *mvccpb.KeyValue) {
	switch kv.Version {
	case 0:
		f.Keys--
	case 1:
		f.Keys++
	}
	f.note(kv)
}

func (f *fingerprint) note(kv *mvccpb.KeyValue) {
	f.witness = witnessOf(kv)
	if other := &f.Others[checksum(kv.Key)%uint32(len(f.Others))]; kv.Version != 0 || bytes.Equal(other.Key, kv.Key) {
		*other = f.witness
	}
}

// matches is false also if the store no longer has that revision, or doesn't have it yet.
func (f fingerprint) matches(ctx context.Context, source Source, revision int64) (bool, error) {
	all, err := source.Range(ctx, &pb.RangeRequest{Key: everyKey, RangeEnd: everyKey, Revision: revision, CountOnly: true})
	same := err == nil && all.Count == f.Keys
	for _, w := range append(f.Others[:], f.witness) {
		if same && w.Key != nil {
			same, err = w.matches(ctx, source, revision)
		}
	}
	if errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, rpctypes.ErrFutureRev) {
		return false, nil
	}
	return same, err
}

func (w witness) matches(ctx context.Context, source Source, revision int64) (bool, error) {
	response, err := source.Range(ctx, &pb.RangeRequest{Key: w.Key, Revision: revision})
	if err != nil || len(response.Kvs) == 0 {
		return err == nil && w.Revision == 0, err
	}
	found := witnessOf(response.Kvs[0])
	return found.Revision == w.Revision && found.Sum == w.Sum, nil
}
