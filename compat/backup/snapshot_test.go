package backup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

const (
	leaseID   = 0x1234
	compacted = 40
)

// fill leaves history on both sides of a compaction, a lease, users and roles, and authentication on.
func fill(m *member) *member {
	c := m.client("", "")
	must.Get(clientv3.RetryLeaseClient(c).LeaseGrant(ctx, grantOf(leaseID)))
	for i := range 90 {
		key := fmt.Sprint("/k/", i%23)
		if i%9 == 8 {
			must.Get(c.Delete(ctx, key, clientv3.WithPrefix()))
		} else {
			must.Get(c.Txn(ctx).Then(clientv3.OpPut(key, strings.Repeat("v", i*i)), clientv3.OpPut(key+"/held", "", clientv3.WithLease(leaseID))).Commit())
		}
	}
	must.Get(c.Compact(ctx, compacted))
	must.Get(c.RoleAdd(ctx, "reader"))
	must.Get(c.RoleGrantPermission(ctx, "reader", "/k/", "/k0", clientv3.PermissionType(clientv3.PermRead)))
	for user, role := range map[string]string{"root": "root", "ann": "reader"} {
		must.Get(c.UserAdd(ctx, user, "secret"))
		must.Get(c.UserGrantRole(ctx, user, role))
	}
	must.Get(c.AuthEnable(ctx))
	return m
}

// content is all that clients can see of what fill left. With history, that includes revisions and events.
func content(m *member, history bool) (seen []string) {
	root, ann := m.client("root", "secret"), m.client("ann", "secret")
	now := must.Get(ann.Get(ctx, "/k/", clientv3.WithPrefix()))
	lease := must.Get(root.TimeToLive(ctx, leaseID, clientv3.WithAttachedKeys()))
	_, denied := ann.Put(ctx, "/k/0", "")
	_, anonymous := m.client("", "").Get(ctx, "/k/0")
	_, gone := ann.Get(ctx, "/k/0", clientv3.WithRev(compacted-1))
	seen = []string{fmt.Sprint(now.Kvs), fmt.Sprint(lease.GrantedTTL, len(lease.Keys), denied, anonymous, gone),
		fmt.Sprint(must.Get(root.AuthStatus(ctx)).AuthRevision, must.Get(root.RoleGet(ctx, "reader")).Perm)}
	if !history {
		return seen
	}
	seen = append(seen, fmt.Sprint(now.Header.Revision, must.Get(ann.Get(ctx, "/k/", clientv3.WithPrefix(), clientv3.WithRev(compacted))).Kvs))
	for batch := range ann.Watch(m.t.Context(), "/k/", clientv3.WithPrefix(), clientv3.WithRev(compacted)) {
		for _, e := range batch.Events {
			seen = append(seen, fmt.Sprint(e.Type, e.Kv))
		}
		if batch.Err() != nil || batch.Events[len(batch.Events)-1].Kv.ModRevision == now.Header.Revision {
			break
		}
	}
	return seen
}

func wantSame(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func TestSnapshotsTravelBothWays(t *testing.T) {
	savers := map[string][]string{"etcd": keelson(t).tool, "keelson": {harness.Reference(t, "etcdctl"), "snapshot"}}
	for _, way := range [][2]product{{etcd(t), keelson(t)}, {keelson(t), etcd(t)}} {
		from, to := way[0], way[1]
		t.Run("from "+from.name, func(t *testing.T) {
			source, file := fill(newMember(t, "a").start(from)), filepath.Join(t.TempDir(), "saved.db")
			harness.Run(t, command(savers[from.name], "save", file, "--endpoints", source.url, "--user", "root:secret"))
			for _, format := range []string{"simple", "json", "fields", "table"} {
				wantSame(t, "status", harness.Run(t, command(etcd(t).tool, "status", file, "-w", format)), harness.Run(t, command(keelson(t).tool, "status", file, "-w", format)))
			}
			kept := newMember(t, "b").restore(to, file, "--bump-revision=0").start(to)
			wantSame(t, "content", content(source, true), content(kept, true))

			// A snapshot that is taken before any write follows a bump has its revision in a marker.
			bumped := newMember(t, "c").restore(to, file, "--bump-revision=1000", "--mark-compacted").start(to)
			harness.Run(t, command(savers[to.name], "save", file, "--endpoints", bumped.url, "--user", "root:secret"))
			back := newMember(t, "d").restore(from, file, "--bump-revision=0").start(from)
			wantSame(t, "content after a bump", content(source, false), content(back, false))
			revision := func(m *member) int64 {
				return must.Get(m.client("root", "secret").Put(ctx, "next", "")).Header.Revision
			}
			wantSame(t, "revision after a bump", revision(source)+1000, revision(back))
		})
	}
}

func TestPrintedCommandsMoveEtcdsData(t *testing.T) {
	m := newMember(t, "a")
	m.dir = filepath.Join(t.TempDir(), "etcd's data")
	want := content(fill(m.start(etcd(t))), false)
	m.Signal(syscall.SIGTERM)

	listing := func() string { return harness.Run(t, exec.Command("find", m.dir, "-printf", "%p %s %T@\n")) }
	before := listing()
	output, err := m.command(keelson(t)).CombinedOutput()
	commands := regexp.MustCompile(`(?m)^  (keelson|mv) .*$`).FindAllString(string(output), -1)
	if err == nil || len(commands) == 0 {
		t.Fatalf("%v:\n%s", err, output)
	}
	wantSame(t, "etcd's directory", before, listing())

	shell := exec.Command("sh", "-ec", `keelson() { "$KEELSON" "$@"; }`+"\n"+strings.Join(commands, "\n"))
	shell.Env = append(os.Environ(), "KEELSON="+harness.Keelson(t))
	harness.Run(t, shell)
	wantSame(t, "content", want, content(m.start(keelson(t)), false))
}
