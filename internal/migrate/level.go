package migrate

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/snapshot"
)

// applyLevel has the objects judged at the level and with the gates that Keelson would serve them with.
// If it would refuse to, mismatch says why, and they are judged at their own level.
func (r *Report) applyLevel(ctx context.Context, file *snapshot.File, prefix string, keys *encryption.Keys) (mismatch, err error) {
	var roles value.Transformer
	if keys != nil {
		roles = keys.For(rbacv1.Resource("clusterroles"))
	}
	telling := map[string][]byte{}
	err = file.Current(func(kv *mvccpb.KeyValue) error {
		if name, _ := strings.CutPrefix(string(kv.Key), prefix); name == datalevel.Key || strings.HasPrefix(name, "clusterroles/system:") {
			telling[name] = bytes.Clone(datalevel.Decrypted(ctx, roles, kv.Key, kv.Value))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, err := datalevel.Read(func(name string) ([]byte, error) { return telling[name], nil })
	if err != nil {
		return nil, err
	}
	var asked level.Level
	table := flags.New()
	if r.apiServer != nil && r.apiServer.flags != nil {
		asked, table = r.apiServer.level, r.apiServer.flags
	}
	if len(telling) == 0 { // A store that has only some resources, such as Events, doesn't show its level.
		data.Inferred = cmp.Or(asked, data.Inferred)
	}
	chosen, mismatch := data.Choose(cmp.Or(asked, data.Level()), datalevel.Shared)
	if mismatch != nil {
		chosen = min(data.Level(), level.Newest)
	}
	return mismatch, table.ApplyLevel(chosen)
}
