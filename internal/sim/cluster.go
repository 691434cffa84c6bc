package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/invariant"
)

// Cluster is some machines on one Network. It fails the test as soon as Raft's safety is broken.
// Only one goroutine may start, stop and add machines.
type Cluster struct {
	Network *Network
	Nodes   []*Node

	t        testing.TB
	seed     uint64
	template store.Config
	safety   *safety
	nodesMu  sync.Mutex // Held to change Nodes, and by other goroutines to read it.
}

// Node is one machine.
type Node struct {
	URL    string
	Config store.Config // For its next Start.

	cluster *Cluster
	mu      sync.Mutex
	disk    *Disk
	member  *store.Member
	unplug  func() // Takes the running member off the network.
	zombies []zombie
}

// zombie is a member whose power was cut. It runs on, unheard, until it is closed.
type zombie struct {
	member *store.Member
	disk   *Disk
}

// NewCluster starts a cluster whose members are configured like template, and stops it when the test ends.
func NewCluster(t testing.TB, seed uint64, size int, template store.Config) *Cluster {
	c := &Cluster{Network: NewNetwork(seed), t: t, seed: seed, template: template, safety: newSafety()}
	c.template.InitialCluster = map[string][]string{}
	for range size {
		c.newNode()
	}
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			n.Crash()
		}
		time.Sleep(time.Minute) // Lets what is in flight land, as a bubble requires.
	})
	for _, n := range c.Nodes {
		n.MustStart()
		time.Sleep(17 * time.Millisecond) // Machines don't tick in step. If they did, one election in ten would be a tie.
	}
	return c
}

func (c *Cluster) newNode() *Node {
	name := fmt.Sprint("m", len(c.Nodes))
	n := &Node{URL: "http://" + name + ":2380", Config: c.template, cluster: c, disk: NewDisk(c.seed + uint64(len(c.Nodes))<<32)}
	n.Config.Name, n.Config.Dir = name, "/data"
	c.template.InitialCluster[name] = []string{n.URL}
	c.nodesMu.Lock()
	defer c.nodesMu.Unlock()
	c.Nodes = append(c.Nodes, n)
	return n
}

func (c *Cluster) all() []*Node {
	c.nodesMu.Lock()
	defer c.nodesMu.Unlock()
	return c.Nodes
}

func (c *Cluster) node(url string) *Node {
	all := c.all()
	return all[slices.IndexFunc(all, func(n *Node) bool { return n.URL == url })]
}

// NewJoiner returns a machine that is set up to join. It is neither added nor started.
func (c *Cluster) NewJoiner() *Node {
	c.template.InitialCluster = maps.Clone(c.template.InitialCluster)
	n := c.newNode()
	n.Config.Join = true
	return n
}

// Leader waits until a running member leads and can confirm it.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	for range 600 {
		if i := slices.IndexFunc(c.Nodes, (*Node).leads); i >= 0 {
			return c.Nodes[i]
		}
		time.Sleep(100 * time.Millisecond)
	}
	c.t.Fatal("no leader")
	return nil
}

// Follower returns a running member that does not lead.
func (c *Cluster) Follower() *Node {
	leader := c.Leader()
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n != leader && n.Member() != nil })]
}

// Isolate cuts a machine off in both directions.
func (c *Cluster) Isolate(n *Node) {
	for _, other := range c.all() {
		c.Network.Cut(n.URL, other.URL)
		c.Network.Cut(other.URL, n.URL)
	}
}

// WantEqualHashes fails unless all running members catch up and hold the same history.
func (c *Cluster) WantEqualHashes() {
	c.t.Helper()
	ctx := context.Background()
	var first *pb.HashKVResponse
	for _, n := range c.Nodes {
		m := n.Member()
		if m == nil {
			continue
		}
		if err := m.Linearize(ctx); err != nil {
			c.t.Fatalf("%s has not caught up: %v (%+v)", n.URL, err, m.Status())
		}
		hash, err := m.HashKV(ctx, &pb.HashKVRequest{})
		if err != nil {
			c.t.Fatal(err)
		}
		if first == nil {
			first = hash
		}
		if hash.Hash != first.Hash || hash.HashRevision != first.HashRevision || hash.CompactRevision != first.CompactRevision {
			c.t.Fatalf("hashes differ: %v and %v", first, hash)
		}
	}
}

func (n *Node) leads() bool {
	m := n.Member()
	if m == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	leader, _ := m.Leader()
	return leader == m.ID() && m.Linearize(ctx) == nil
}

// Member returns the running member, or nil.
func (n *Node) Member() *store.Member {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.member
}

// Disk returns the machine's disk. A power cut replaces it.
func (n *Node) Disk() *Disk {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.disk
}

// Wipe gives a stopped machine an empty disk. If no member runs, that begins a new history, as a restore does.
func (n *Node) Wipe() {
	if c := n.cluster; !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Member() != nil }) {
		c.safety = newSafety()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disk = NewDisk(n.cluster.seed)
}

// Start starts the member.
func (n *Node) Start() error {
	n.bury()
	cfg, plug := n.Config, n.cluster.Network.Transport(n.URL).(*transport)
	if cfg.Logger != nil {
		cfg.Logger = cfg.Logger.With("node", cfg.Name)
	}
	n.mu.Lock()
	disk := n.disk
	n.unplug = plug.stop
	n.mu.Unlock()
	cfg.FS, cfg.Transport, cfg.Recorder = disk, plug, recorder{n.cluster.safety, n, plug}
	m, err := store.Start(cfg)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.disk == disk {
		n.member = m
	} else if m != nil { // The power failed during the start.
		n.zombies = append(n.zombies, zombie{m, disk})
	}
	return err
}

// MustStart is Start for a member that has no reason to fail.
func (n *Node) MustStart() {
	n.cluster.t.Helper()
	if err := n.Start(); err != nil {
		n.cluster.t.Fatalf("start %s: %v", n.URL, err)
	}
}

// CutPower takes effect at once, and may be called from Disk.Before. From then
// on Member returns nil, and whatever the old member answers does not count.
func (n *Node) CutPower() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unplug != nil {
		n.unplug()
	}
	if n.member != nil {
		n.wantInvariants(n.member)
		n.zombies = append(n.zombies, zombie{n.member, n.disk})
	}
	n.member, n.disk = nil, n.disk.PowerCut()
}

func (n *Node) wantInvariants(m *store.Member) {
	if err := m.Err(); errors.Is(err, invariant.ErrBroken) {
		n.cluster.t.Errorf("invariant: %s has stopped: %v", n.URL, err)
	}
}

// Crash cuts the power, and waits for the old member to end.
func (n *Node) Crash() {
	n.CutPower()
	n.bury()
}

func (n *Node) bury() {
	n.mu.Lock()
	zombies := n.zombies
	n.zombies = nil
	n.mu.Unlock()
	for _, z := range zombies {
		z.disk.Heal()
		if err := z.member.Close(); err != nil {
			n.cluster.t.Errorf("close %s: %v", n.URL, err)
		}
	}
}

// Stop shuts the member down in good order.
func (n *Node) Stop() {
	m := n.Member()
	if m == nil { // The power has just been cut.
		return
	}
	n.wantInvariants(m)
	if err := m.Close(); err != nil {
		n.cluster.t.Errorf("close %s: %v", n.URL, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.member = nil
}
