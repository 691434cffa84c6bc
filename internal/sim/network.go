// Package sim runs real members over a disk and a network that misbehave on
// request. It is for tests, inside a testing/synctest bubble.
//
//   - Every fault is drawn from a seed. The Go scheduler is not, so a seed repeats the faults and not every interleaving.
//   - The network loses, delays and reorders, but never duplicates or alters.
package sim

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/peer"
)

var errUnreachable = errors.New("sim: unreachable")

type link struct{ from, to string }

// Network joins transports by their URLs.
type Network struct {
	mu       sync.Mutex
	random   *rand.Rand
	serving  map[string]*transport
	cut      map[link]bool
	stalled  map[link]time.Time
	loss     float64
	heldTill time.Time // The end of the longest stall, which Heal doesn't shorten for what is already under way.
	minDelay time.Duration
	maxDelay time.Duration
	calls    map[string]int // By the URL called.
	moments  moments
}

// NewNetwork returns a network without faults.
func NewNetwork(seed uint64) *Network {
	return &Network{
		random: rand.New(rand.NewPCG(seed, 1)), serving: map[string]*transport{}, cut: map[link]bool{}, stalled: map[link]time.Time{},
		minDelay: time.Millisecond, calls: map[string]int{}, moments: moments{waiting: map[Moment]chan string{}},
	}
}

// SetLatency sets the time that every packet takes, which is at first 1 ms. Heal doesn't change it.
func (n *Network) SetLatency(oneWay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.minDelay = oneWay
}

// Calls counts the calls that have been made to a URL, whether or not they arrived.
func (n *Network) Calls(url string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.calls[url]
}

func (n *Network) countCall(url string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.calls[url]++
}

func (n *Network) isCut(l link) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cut[l]
}

// Cut drops all traffic in one direction, including the messages that are in flight.
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[link{from, to}] = true
}

// Stall holds all traffic in one direction back for a while, and then delivers it, as happens around a paused process.
func (n *Network) Stall(from, to string, d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	end := time.Now().Add(d)
	if n.stalled[link{from, to}] = end; end.After(n.heldTill) {
		n.heldTill = end
	}
}

// Drain waits until what was stalled has arrived, and has had a second to take effect.
func (n *Network) Drain() {
	n.mu.Lock()
	end := n.heldTill.Add(time.Second)
	n.mu.Unlock()
	time.Sleep(time.Until(end))
}

// Degrade loses a share of all traffic, and delays the rest by up to maxDelay, which reorders it.
func (n *Network) Degrade(loss float64, maxDelay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loss, n.maxDelay = loss, maxDelay
}

// Heal ends all faults.
func (n *Network) Heal() {
	n.Degrade(0, 0)
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
	clear(n.stalled)
}

// fate decides whether one packet arrives, and when.
func (n *Network) fate(l link) (delay time.Duration, arrives bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delay = n.minDelay + time.Duration(n.random.Int64N(int64(n.maxDelay)+1))
	return delay + max(time.Until(n.stalled[l]), 0), !n.cut[l] && n.random.Float64() >= n.loss
}

func (n *Network) at(url string) *transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.serving[url]
}

// choose returns the first of a member's URLs at which one runs, as dialing would.
func (n *Network) choose(to peer.Address) string {
	for _, url := range to.URLs {
		if t := n.at(url); t != nil && t.life.Err() == nil {
			return url
		}
	}
	return to.URLs[0]
}

// Transport returns a member's end of the network.
func (n *Network) Transport(url string) peer.Transport {
	t := &transport{network: n, url: url}
	t.life, t.stop = context.WithCancel(context.Background())
	return t
}

type transport struct {
	network *Network
	url     string
	life    context.Context
	stop    context.CancelFunc
	self    peer.Address // These two are guarded by network.mu.
	handler peer.Handler
}

func (t *transport) Serve(self peer.Address, h peer.Handler) {
	t.network.mu.Lock()
	defer t.network.mu.Unlock()
	t.self, t.handler, t.network.serving[t.url] = self, h, t
}

func (t *transport) served() (peer.Address, peer.Handler) {
	t.network.mu.Lock()
	defer t.network.mu.Unlock()
	return t.self, t.handler
}

func (t *transport) Close() error {
	t.stop()
	return nil
}

// reach returns the addressee's transport if it is up and admits this one.
func (t *transport) reach(to peer.Address) (*transport, error) {
	remote := t.network.at(t.network.choose(to))
	if remote == nil || remote.life.Err() != nil {
		return nil, errUnreachable
	}
	self, _ := t.served()
	if err := remote.handler.Admit(peer.Address{Cluster: to.Cluster, ID: self.ID}); err != nil {
		return nil, err
	}
	if to.ID != 0 && to.ID != remote.self.ID {
		return nil, errUnreachable
	}
	return remote, nil
}

func (t *transport) Send(to peer.Address, m *raftpb.Message) {
	if t.life.Err() != nil || len(to.URLs) == 0 {
		return
	}
	if kind := m.GetType(); kind == raftpb.MsgPreVote || kind == raftpb.MsgVote {
		t.network.moments.announce(Campaigning, t.url)
	}
	l := link{t.url, t.network.choose(to)}
	delay, arrives := t.network.fate(l)
	if !arrives {
		return
	}
	m = proto.CloneOf(m)
	time.AfterFunc(delay, func() {
		if t.network.isCut(l) {
			return
		}
		self, own := t.served()
		remote, err := t.reach(to)
		if err == nil {
			err = remote.handler.Receive(self, m)
		}
		if err != nil && own != nil {
			own.Unreachable(to.ID, err)
		}
	})
}

func (t *transport) Call(ctx context.Context, to peer.Address, method string, body io.Reader) ([]byte, error) {
	if len(to.URLs) == 0 {
		return nil, errUnreachable
	}
	t.network.countCall(t.network.choose(to))
	if err := t.travel(ctx, link{t.url, t.network.choose(to)}); err != nil {
		return nil, err
	}
	remote, err := t.reach(to)
	if err != nil {
		return nil, err
	}
	if method == "snapshot" {
		t.network.moments.announce(SendingSnapshot, t.url)
		t.network.moments.announce(ReceivingSnapshot, remote.url)
	}
	var answer []byte
	answered := make(chan error, 1)
	go func() {
		self, _ := t.served()
		var err error
		answer, err = remote.handler.Answer(ctx, self, method, body)
		answered <- err
	}()
	select {
	case err = <-answered:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-remote.life.Done():
		return nil, errUnreachable
	}
	if remote.life.Err() != nil { // It may have answered after losing power.
		return nil, errUnreachable
	}
	return answer, errors.Join(err, t.travel(ctx, link{t.network.choose(to), t.url}))
}

func (t *transport) travel(ctx context.Context, l link) error {
	delay, arrives := t.network.fate(l)
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	if !arrives || t.life.Err() != nil {
		return errUnreachable
	}
	return nil
}
