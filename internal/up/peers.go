package up

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/connlimit"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/nonblock"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/wake"
)

// A plane on several machines is a keelson up on each. Their stores are the members of one cluster, and each API server uses the
// member in its own process. A machine is known by its peer address, where it serves Raft and the calls in peerapi.go. Only
// those with a certificate of the peers' authority get in, and they are trusted with everything.
const (
	// peerFile holds the peer address of the last start, if that had one.
	peerFile = "PEER"
	// maxLearners lets machines join side by side, and past one that never came.
	maxLearners = 4
	// retryPause is the time between two tries at a change of the members.
	retryPause = 200 * time.Millisecond
	// quietWait is how long a start waits for the other machines before it says so.
	quietWait = 5 * time.Second
)

// peers is a plane's side of its other machines.
type peers struct {
	address  string
	listener net.Listener
	// invitation is nil unless this start may have to join.
	invitation *invitation
	// started is set once the plane has its member.
	started atomic.Bool
}

func peerURL(address string) string { return "https://" + address }

func addressOf(member *pb.Member) string {
	if len(member.PeerURLs) == 0 {
		return member.Name
	}
	return strings.TrimPrefix(member.PeerURLs[0], peerURL(""))
}

func checkPeerAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16) // It is 0 or too high if it is no port.
	ip := net.ParseIP(host)
	_, errURL := url.Parse(peerURL(address))
	if err != nil || errURL != nil || number == 0 || strconv.FormatUint(number, 10) != port || ip.IsUnspecified() || ip == nil && len(validation.IsDNS1123Subdomain(host)) > 0 {
		return fmt.Errorf("%q is not an address by which other machines can reach one: give a host and a port, such as 10.0.0.1:2380", address)
	}
	return nil
}

func (cfg Config) checkPeering() error {
	switch {
	case cfg.PeerAddress == "" && cfg.Invitation != "":
		return errors.New("--join needs --peer-address, at which the plane's other machines reach this one")
	case cfg.PeerAddress == "":
		return nil
	case cfg.Snapshot != "" || cfg.Saved != "":
		return errors.New("--peer-address is not for a copy, which is private: leave it out, or restore a snapshot with --replace")
	}
	if err := checkPeerAddress(cfg.PeerAddress); err != nil {
		return fmt.Errorf("--peer-address: %w", err)
	}
	return nil
}

// prepareDir initializes the directory, once the peer address and any invitation have proved usable.
func (p *plane) prepareDir(ctx context.Context, cfg Config) error {
	if cfg.PeerAddress == "" {
		return p.dir.initialize()
	}
	if p.origin != nil {
		return fmt.Errorf("data directory %q is the copy of a snapshot, which is private: leave out --peer-address", p.dir.path)
	}
	listener, err := net.Listen("tcp", cfg.PeerAddress)
	if err != nil {
		return fmt.Errorf("--peer-address: %w: give an address of this machine, with a free port", err)
	}
	p.peers = &peers{address: cfg.PeerAddress, listener: connlimit.OfProcess(p.logger).Peers.Listener(nonblock.Listener(listener))}
	if cfg.Invitation == "" {
		return p.dir.initialize()
	}
	return p.acceptInvitation(ctx, cfg.Invitation)
}

// peerAddress returns that of the last start, or nothing.
func (d *dataDir) peerAddress() (string, error) {
	address, err := os.ReadFile(d.join(peerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(address), err
}

// refuseFounding keeps a machine that has lost its store from serving an empty one with the plane's keys.
func (d *dataDir) refuseFounding(cfg *store.Config) error {
	if !d.has(peerFile) && !d.has(joinedFile) {
		return nil
	}
	refusal := fmt.Errorf("data directory %q is of a plane on several machines, and has no objects: join with --peer-address and --join, or restore a snapshot with --replace", d.path)
	if found, err := store.HasData(cfg.Dir); err == nil && !found {
		return refusal
	}
	cfg.Founders = func() (map[string][]string, error) { return nil, refusal } // A join that failed leaves files, but no member.
	return nil
}

// forget removes files that may not exist.
func (d *dataDir) forget(names ...string) error {
	for _, name := range names {
		if err := os.Remove(d.join(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return d.unusable(err)
		}
	}
	return nil
}

func (p *plane) openAlone(cfg store.Config) error {
	last, err := p.dir.peerAddress()
	if err := cmp.Or(err, p.dir.refuseFounding(&cfg)); err != nil {
		return err
	}
	switch p.member, err = store.Start(cfg); {
	case errors.Is(err, store.ErrNeedsPeers):
		return fmt.Errorf("data directory %q is of a plane on several machines: start it with --peer-address %s", p.dir.path, last)
	case err != nil || last == "" && !p.dir.has(joinedFile):
		return explainRemoval(err)
	}
	return p.dir.forget(joinedFile, peerFile)
}

func (p *plane) openWithPeers(ctx context.Context, cfg store.Config) error {
	if p.peers.invitation != nil {
		cfg.Join, cfg.Founders = true, func() (map[string][]string, error) { return p.askToJoin(ctx) }
	} else if err := p.dir.refuseFounding(&cfg); err != nil {
		return err
	}
	last, err := p.dir.peerAddress()
	if err != nil {
		return err
	}
	if err := p.openSharedKeys(last != ""); err != nil {
		return err
	}
	if err := p.refuseClone(ctx, last); err != nil {
		return err
	}
	current := func() *tls.Config { return peerTLS(p.keys.Get().Peers) }
	cfg.Transport = peer.NewHTTP(peer.Options{
		Listeners: []net.Listener{tls.NewListener(p.peers.listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }})},
		ClientTLS: current, OnlyTLS: true, Other: p.peerAPI(), Logger: p.logger,
	})
	cfg.Name, cfg.PeerURLs, cfg.ClusterToken, cfg.MaxLearners = p.peers.address, []string{peerURL(p.peers.address)}, rand.Text(), maxLearners
	if p.member, err = store.Start(cfg); err != nil {
		return explainRemoval(err)
	}
	p.peers.started.Store(true)
	if last == p.peers.address {
		return nil
	}
	return durable.WriteFile(p.dir.join(peerFile), []byte(p.peers.address))
}

// openSharedKeys makes no key in the place of one that other machines may have. They would refuse all that it signs.
func (p *plane) openSharedKeys(hadPeers bool) error {
	folder := p.keys.folder
	if hadPeers {
		if err := folder.CheckWithPeers(); err != nil {
			return fmt.Errorf("a key that the plane's machines share is missing (%w): copy the folder pki from another machine, or from a backup", err)
		}
	} else if err := folder.Locked(folder.AddPeers); err != nil {
		return err
	}
	return p.keys.open()
}

// refuseClone tells a machine that has moved from a copy of one that still runs. Two of one member could lose acknowledged writes.
func (p *plane) refuseClone(ctx context.Context, last string) error {
	if last == "" || last == p.peers.address {
		return nil
	}
	if _, err := newPeerClient(p.keys.Get().Keys).describe(ctx, last); err == nil {
		return fmt.Errorf("data directory %q is a copy of the machine that runs at %s: to add a machine, start it with an empty --data-dir and --join", p.dir.path, last)
	}
	return nil
}

func explainRemoval(err error) error {
	if errors.Is(err, store.ErrRemoved) {
		return errors.New("this machine has been removed from its plane: to bring it back, empty its data directory and start it with --join")
	}
	return err
}

// members are those that this one knows of. That needs no quorum.
func (p *plane) members() []*pb.Member {
	list, _ := p.member.MemberList(context.Background(), &pb.MemberListRequest{}) // Only a linearizable list can fail.
	return list.GetMembers()
}

// awaitStore returns when the member has caught up, and the others know where it is.
func (p *plane) awaitStore(ctx context.Context) error {
	if p.peers == nil {
		return p.member.WaitReady(ctx)
	}
	defer time.AfterFunc(quietWait, func() {
		p.logger.Warn("waiting to catch up, which takes a majority of the plane's machines: start them, and let them reach each other's peer addresses")
	}).Stop()
	if err := p.member.WaitReady(ctx); err != nil {
		return explainRemoval(err)
	}
	own := []string{peerURL(p.peers.address)}
	if slices.ContainsFunc(p.members(), func(m *pb.Member) bool { return m.ID == p.member.ID() && slices.Equal(m.PeerURLs, own) }) {
		return nil
	}
	if _, err := p.member.MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: p.member.ID(), PeerURLs: own}); err != nil {
		return fmt.Errorf("record the peer address: %w", err)
	}
	return nil
}

// takeVote ends the joining. It comes last of all: a voter that then failed to start would stop a plane of two.
func (p *plane) takeVote(ctx context.Context) error {
	var complaint error
	for p.member.IsLearner() {
		_, err := p.member.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: p.member.ID()})
		if err != nil && !errors.Is(err, complaint) && ctx.Err() == nil {
			complaint = err
			p.logger.Info("this machine has no vote yet", "reason", err)
		}
		if p.member.IsLearner() && !wake.Sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
	return nil
}

// checkPeersStopped keeps a restore from making a second plane beside machines that still serve the first.
func (d *dataDir) checkPeersStopped(ctx context.Context) error {
	own, err := d.peerAddress()
	if err != nil || own == "" {
		return err
	}
	keys, err := keysOf(d.path)
	if err != nil {
		return err
	}
	if found, _ := store.HasData(d.join("store")); !found {
		return nil
	}
	_, voters, _ := store.Membership(d.join("store")) // Data too damaged to name them must still be replaceable.
	for _, urls := range voters {
		if address := addressOf(&pb.Member{PeerURLs: urls}); address != own {
			if _, err := newPeerClient(keys).describe(ctx, address); err == nil {
				return fmt.Errorf("the plane still runs on %s: stop it on every machine first", address)
			}
		}
	}
	return nil
}
