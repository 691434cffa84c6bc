// Package up runs a whole control plane in one process, out of one directory. Several such processes can be one plane.
//   - Only one process uses a directory at a time.
//   - Nothing is written until both the directory and the address have proved usable.
//   - A start that is killed at any point leaves what the next one can complete.
package up

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/etcdapi"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
	"github.com/keelson/keelson/internal/kube/proxy"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/simulate"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
)

const tokenIssuer = "https://kubernetes.default.svc.cluster.local"

// Config says where a plane keeps its data, and where it listens.
type Config struct {
	DataDir string
	// Listen is a host and a port. Port 0 picks a free one.
	Listen string
	// Names go into the serving certificate, beside those that follow from Listen.
	Names []string
	// PeerAddress, if set, is the host and port at which the plane's other machines reach this one.
	PeerAddress string
	// Invitation, if set, is the file with which a first start joins a running plane.
	Invitation string
	// QuotaBytes is the store's. A copy has none by default, since the cluster's may have been any.
	QuotaBytes int64
	// Policy holds the flags that the plane shares with kube-apiserver. It may be nil.
	Policy *flags.Table
	// Snapshot, if set, is the etcd snapshot that the data directory is to be a copy of.
	Snapshot string
	// At chooses the moment, if Snapshot names an archive.
	At archive.When
	// Archive, if set, gets every change, and keeps it for Keep.
	Archive string
	Keep    time.Duration
	// Controllers, if nil, are all of them, or in a copy none.
	Controllers *housekeeping.Selection
	Simulation  simulate.Config
	// Saved, if set, is the directory of a stopped plane that the data directory is to start as a copy of.
	Saved string
	// Apply is created before the plane is ready.
	Apply         []manifest.Source
	LocalWebhooks server.LocalPorts
	// ForTests lets administrators ask for faults, and logs what would explain a failed test.
	ForTests bool
	Logger   *slog.Logger
}

// A plane is what the API server stands on.
type plane struct {
	dir      *dataDir
	endpoint *endpoint
	member   *store.Member
	metrics  *etcdapi.Metrics
	keys     *keyring
	// peers is nil without a peer address.
	peers       *peers
	policy      *flags.Table
	controllers *housekeeping.Selection
	quotaBytes  int64
	logger      *slog.Logger
	// follower is nil without an archive.
	follower      *archive.Follower
	adminKey      func() (crypto.Signer, error)
	manifests     []manifest.Manifest
	localWebhooks server.LocalPorts
	forTests      bool
	simulation    simulate.Config

	// neverHadClients spares a private copy the raising of its revision.
	neverHadClients bool
	// onTimeline is set once no raising is due.
	onTimeline atomic.Bool

	// origin is nil unless the plane is a copy. The snapshot is open until it has been copied.
	origin   *origin
	snapshot *snapshot.File
}

// Run starts a plane, tells ready where it is, and serves until ctx ends or the store fails.
func Run(ctx context.Context, cfg Config, ready func(url, kubeconfig string)) (err error) {
	if cfg.DataDir == "" {
		return errors.New("--data-dir is empty: name a directory")
	}
	p := &plane{dir: &dataDir{}, logger: cfg.Logger, controllers: cfg.Controllers, quotaBytes: cfg.QuotaBytes, policy: cmp.Or(cfg.Policy, flags.Policy())}
	p.adminKey, p.localWebhooks, p.forTests, p.simulation = newAdminKey, cfg.LocalWebhooks, cfg.ForTests, cfg.Simulation
	if p.dir.path, err = filepath.Abs(cfg.DataDir); err != nil {
		return err
	}
	if cfg.Snapshot != "" || p.dir.has(originFile) {
		p.policy.ForCopy()
	}
	if err := cmp.Or(p.policy.Vet(), cfg.checkPeering()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if cfg.Archive != "" {
		p.follower = &archive.Follower{Keep: cfg.Keep}
		if p.follower.Archive, err = archive.Open(cfg.Archive); err != nil {
			return fmt.Errorf("--archive: %w", err)
		}
	}
	if cfg.Saved == "" && !p.dir.has(kubeconfigFile) {
		p.adminKey = adminKeyAhead()
	}
	if p.manifests, err = manifest.Read(cfg.Apply); err != nil {
		return err
	}
	if cfg.Saved != "" {
		if err := copySaved(cfg.Saved, p.dir.path); err != nil {
			return err
		}
	}
	// The directory comes first: a second plane's port is taken too, but another port wouldn't help it.
	if err := p.dir.claim(); err != nil {
		return err
	}
	if err := p.openSnapshot(ctx, cfg.Snapshot, cfg.At); err != nil {
		return err
	}
	if err := p.matchOrigin(); err != nil {
		return err
	}
	p.neverHadClients = p.origin != nil || cfg.Saved != "" && cfg.ForTests
	if p.endpoint, err = listen(p.policy.Address(cfg.Listen), cfg.Names, p.logger); err != nil {
		return err
	}
	p.keys = &keyring{folder: p.dir.keyFolder(), names: append(p.policy.ServerNames(), p.endpoint.names...)}
	if err := p.prepareDir(ctx, cfg); err != nil {
		return err
	}
	if err := errors.Join(p.copySnapshot(ctx), p.closeSnapshot()); err != nil {
		return err
	}
	if err := p.open(ctx); err != nil {
		return err
	}
	if err := p.serve(ctx, ready); ctx.Err() == nil {
		return err
	}
	return nil // Being stopped in mid-start is no failure.
}

// open starts the store, and reads or makes the keys. Only a store with peers has to wait for them.
func (p *plane) open(ctx context.Context) error {
	p.metrics = etcdapi.NewMetrics(false)
	cfg := p.storeConfig()
	cfg.Observer = p.metrics
	within := func(folder string, open func() error) error {
		if err := durable.MkdirAll(p.dir.join(folder)); err != nil {
			return p.dir.unusable(err)
		}
		return open()
	}
	if p.peers != nil {
		return within("pki", func() error { return within("store", func() error { return p.openWithPeers(ctx, cfg) }) })
	}
	var opening errgroup.Group
	opening.Go(func() error { return within("pki", p.keys.open) })
	opening.Go(func() error { return within("store", func() error { return p.openAlone(cfg) }) })
	return opening.Wait()
}

func (p *plane) storeConfig() store.Config {
	cfg := store.Config{Dir: p.dir.join("store"), QuotaBytes: p.quotaBytes, Logger: p.logger}
	if p.origin != nil {
		cfg.QuotaBytes = cmp.Or(cfg.QuotaBytes, -1)
	}
	return cfg
}

func (p *plane) serve(ctx context.Context, ready func(url, kubeconfig string)) error {
	if err := p.awaitStore(ctx); err != nil {
		return err
	}
	if err := p.leaveLostTimeline(ctx); err != nil {
		return err
	}
	if err := p.writeWebhookCertificate(p.localWebhooks); err != nil {
		return err
	}
	cfg := p.serverConfig()
	if p.origin != nil {
		cfg.Prefix, cfg.AsSaved = p.origin.Prefix, true
	}
	stop, err := p.policy.Configure(ctx, &cfg)
	if err != nil {
		return err
	}
	defer stop()
	if err := p.dir.recordEncryption(p.policy.Value("encryption-provider-config")); err != nil {
		return p.dir.unusable(err)
	}
	if p.origin != nil {
		isolate(&cfg)
	}
	cfg.Egress.Store = nil // It is in this process.
	if p.peers != nil {
		cfg.DataLevel.Use = datalevel.Shared // Another machine may raise the level.
	}
	joinable := cfg.Auth.BootstrapTokens && p.origin == nil
	if joinable {
		p.endpoint.url = p.endpoint.urlForNodes(cfg.Endpoints)
	}
	p.simulation.Attach(&cfg)
	defer p.follow(&cfg)()
	group, ctx := errgroup.WithContext(ctx)
	run, serving, kubeconfig := server.Run, make(chan struct{}), p.dir.join(kubeconfigFile)
	if p.forTests {
		run = p.endpoint.serveWithFaults
	}
	group.Go(func() error { return run(ctx, cfg, func() { close(serving) }) })
	group.Go(func() error {
		keys, replaced := p.keys.Watch()
		if err := refreshKubeconfig(kubeconfig, p.endpoint.url, keys.Cluster, p.adminKey, p.logger); err != nil {
			return fmt.Errorf("write the kubeconfig: %w", err)
		}
		select {
		case <-serving:
		case <-ctx.Done():
			return nil
		}
		announce := func(keys *stage) { p.announce(ctx, keys, &cfg, joinable) }
		announce(keys)
		if err := p.apply(ctx, kubeconfig); err != nil {
			return err
		}
		if err := p.takeVote(ctx); err != nil {
			return err
		}
		ready(p.endpoint.url, kubeconfig)
		p.followKeys(ctx, replaced, announce)
		return nil
	})
	group.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-p.member.Done():
			return fmt.Errorf("the store has stopped: %w", explainRemoval(p.member.Err()))
		}
	})
	return group.Wait()
}

// apply goes through the plane's own port, so that the objects meet admission as any client's do.
func (p *plane) apply(ctx context.Context, kubeconfig string) error {
	if len(p.manifests) == 0 {
		return nil
	}
	admin, err := adminConfig(kubeconfig)
	if err != nil {
		return err
	}
	defer func() { p.manifests = nil }() // They can be large.
	return manifest.Install(ctx, admin, p.manifests, p.localWebhooks.Has)
}

func (p *plane) serverConfig() server.Config {
	return server.Config{
		Backend:     backend{storage.NewLocal(p.member), p.member},
		Listener:    p.endpoint.Listener,
		Certificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return p.keys.Get().serving(hello) },
		Auth: auth.Config{
			ClientCAs:       func() *x509.CertPool { return p.keys.Get().clients },
			ServiceAccounts: token.Config{Issuers: []string{tokenIssuer}, Rotating: &p.keys.tokens},
		},
		Builtin: builtin.Config{
			SecurePort: p.endpoint.Addr().(*net.TCPAddr).Port,
			Proxy:      proxy.Config{KubeletTLS: &tls.Config{GetClientCertificate: p.keys.forKubelets}},
		},
		LocalWebhooks: server.LocalWebhooks{Ports: p.localWebhooks, Authority: p.keys.bundle.Get()},
		Endpoints:     endpointreconciler.Config{Alone: p.peers == nil},
		Aggregation:   p.aggregationConfig(),
		Housekeeping:  housekeeping.Config{Controllers: p.chosenControllers(), RootCA: &p.keys.bundle},
		Insight:       server.Insight{StoreReport: p.report, StoreMetrics: []prometheus.Gatherer{p.metrics.Of(p.member)}},
		Logger:        p.logger,
	}
}

func (p *plane) chosenControllers() housekeeping.Selection {
	switch {
	case p.controllers != nil:
		return *p.controllers
	case p.origin != nil:
		return housekeeping.Selection{}
	}
	return housekeeping.All()
}

// close gives up whatever has been opened, the directory last.
func (p *plane) close() (err error) {
	if p.endpoint != nil {
		_ = p.endpoint.Close() // The server has closed it, if it got as far as serving.
	}
	if p.member != nil {
		err = p.member.Close()
	}
	if p.peers != nil {
		_ = p.peers.listener.Close() // The store has closed it, if it got as far as starting.
	}
	if p.onTimeline.Load() {
		_ = p.dir.seal() // At worst, the next start takes the directory for a copy.
	}
	return errors.Join(err, p.closeSnapshot(), p.dir.release())
}
