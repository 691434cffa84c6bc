package main

import (
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/internal/must"
)

func TestVerifyFindsALateWrite(t *testing.T) {
	t.Parallel()
	ctx, saved, dir := t.Context(), filepath.Join(t.TempDir(), "move.db"), filepath.Join(t.TempDir(), "data")
	_, urls := startMembers(t, []string{"old"})
	client := must.Get(clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop()}))
	defer func() { _ = client.Close() }()
	must.Get(client.Put(ctx, "kept", "1", clientv3.WithLease(must.Get(client.Grant(ctx, 3600)).ID)))
	must.Get(client.Put(ctx, "deleted", "1"))
	must.Get(client.Delete(ctx, "deleted"))
	must.Get(client.UserAdd(ctx, "ann", "secret"))
	must.Do(keelson(t, "snapshot", "save", saved, "--endpoints", urls[0]).Run())
	must.Do(keelson(t, "snapshot", "restore", saved, "--data-dir", dir).Run())
	addresses := must.FreeAddresses(t, 2)
	restored := "http://" + addresses[0]
	background(t, "store", "--data-dir", dir, "--listen-client-urls", restored, "--advertise-client-urls", restored, "--listen-peer-urls", "http://"+addresses[1])
	verify := func(from, to string) (string, int) {
		cmd := keelson(t, "migrate", "verify", "--from", from, "--to", to)
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	awaitText(t, func() string { out, _ := verify(saved, restored); return out }, "Nothing differs: 1 keys")

	must.Get(client.Put(ctx, "late", "hidden"))
	for _, to := range []string{saved, restored} {
		if out, status := verify(urls[0], to); status != 1 || !strings.Contains(out, `key "late" is missing`) || strings.Contains(out, "hidden") {
			t.Errorf("to %s: status %d:\n%s", to, status, out)
		}
	}
}
