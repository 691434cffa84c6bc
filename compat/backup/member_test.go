package backup

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

var ctx = context.Background()

// product is etcd or Keelson, as the commands that serve and that handle snapshot files.
type product struct {
	name         string
	server, tool []string
}

func etcd(t testing.TB) product {
	return product{"etcd", []string{harness.Reference(t, "etcd")}, []string{harness.Reference(t, "etcdutl"), "snapshot"}}
}

func keelson(t testing.TB) product {
	return product{"keelson", []string{harness.Keelson(t), "store"}, []string{harness.Keelson(t), "snapshot"}}
}

func command(program []string, args ...string) *exec.Cmd {
	return exec.Command(program[0], slices.Concat(program[1:], args)...)
}

// member is a data directory and two ports.
type member struct {
	*harness.Process
	t                    testing.TB
	name, dir, url, peer string
}

func newMember(t testing.TB, name string) *member {
	addresses := must.FreeAddresses(t, 2)
	return &member{t: t, name: name, dir: filepath.Join(t.TempDir(), "data"), url: "http://" + addresses[0], peer: "http://" + addresses[1]}
}

// identity is the flags that a restore and a start share.
func (m *member) identity() []string {
	return []string{"--name=" + m.name, "--data-dir=" + m.dir, "--initial-advertise-peer-urls=" + m.peer, "--initial-cluster=" + m.name + "=" + m.peer}
}

func (m *member) command(p product, flags ...string) *exec.Cmd {
	ports := []string{"--listen-client-urls=" + m.url, "--advertise-client-urls=" + m.url, "--listen-peer-urls=" + m.peer}
	return command(p.server, slices.Concat(m.identity(), ports, []string{"--bcrypt-cost=4", "--heartbeat-interval=20", "--election-timeout=200"}, flags)...)
}

func (m *member) start(p product, flags ...string) *member {
	m.Process = harness.Start(m.t, m.command(p, flags...))
	m.AwaitOutput("ready to serve client requests")
	return m
}

func (m *member) restore(p product, file string, flags ...string) *member {
	harness.Run(m.t, command(p.tool, slices.Concat([]string{"restore", file}, m.identity(), flags)...))
	return m
}

func (m *member) client(user, password string) *clientv3.Client {
	c := must.Get(clientv3.New(clientv3.Config{Endpoints: []string{m.url}, Username: user, Password: password, Logger: zap.NewNop()}))
	m.t.Cleanup(func() { _ = c.Close() })
	return c
}
