// Package daemon is the process around one store member: etcd's flags, listeners, TLS and logs.
//
//   - One table, in settings.go, decides what becomes of each flag, variable and key of the configuration file.
//   - A setting that guards access or data is honoured or refused, never ignored.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/keelson/keelson/internal/etcdapi"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/peer"
)

const (
	// drainTimeout is how long calls in progress may take once the member has been told to stop.
	drainTimeout = 2 * time.Second
	// firstCheckTimeout is how long the comparison of hashes may hold a start up.
	firstCheckTimeout = 7 * time.Second
)

// Main runs a member, as etcd would with these arguments and this environment, until ctx ends.
func Main(ctx context.Context, program string, args, environ []string, stdout, stderr io.Writer) (err error) {
	c, err := parse(args, environ)
	switch {
	case err != nil:
		return err
	case c.help:
		return writeHelp(stdout, program)
	case c.version:
		return writeVersion(stdout)
	}
	logger, closeLogs, err := c.log.open(stdout, stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeLogs()) }()
	for _, n := range c.notices {
		logger.Warn(n.message, "setting", n.setting)
	}
	return run(ctx, c, logger)
}

func run(ctx context.Context, c *config, logger *slog.Logger) (err error) {
	if err := store.CheckDir(c.member); err != nil { // Before self-signed certificates are put there.
		return err
	}
	ports, err := listen(c, logger)
	if err != nil {
		return err
	}
	defer ports.close()

	tracer, stopTracing, err := c.tracing.open(ctx, logger)
	if err != nil {
		return err
	}
	defer stopTracing()

	metrics := etcdapi.NewMetrics(c.extensiveMetrics)
	versionOnly := http.NewServeMux()
	versionOnly.HandleFunc("GET /version", etcdapi.ServeVersion)
	c.member.Logger, c.member.Observer, c.member.KeepRequests = logger, metrics, true
	c.member.Transport = peer.NewHTTP(peer.Options{
		Listeners: []net.Listener{ports.peers}, ClientTLS: ports.peerTLS.dialing, Other: versionOnly, Logger: logger,
		OnlyTLS: !slices.ContainsFunc(c.listenPeer, func(u url.URL) bool { return !isSecure(u) }),
	})
	member, err := startUnlessStopped(ctx, c.member)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, member.Close()) }()

	c.api.Logger, c.api.Metrics, c.api.Tracer = logger, metrics, tracer
	api, err := etcdapi.New(member, c.api)
	if err != nil {
		return err
	}
	logger.Info("starting a Keelson store member", "name", c.member.Name, "data-dir", c.member.Dir,
		"local-member-id", fmt.Sprintf("%x", member.ID()), "cluster-id", fmt.Sprintf("%x", member.ClusterID()))
	stopServing := serve(api, ports, logger)
	defer stopServing()

	if member.WaitReady(ctx) == nil {
		if c.checkHashesFirst {
			checkHashes(ctx, member, logger)
		}
		api.Open()
		logger.Info("ready to serve client requests", "listen-client-urls", c.listenClient.StringSlice())
		if _, err := systemd.SdNotify(false, systemd.SdNotifyReady); err != nil {
			logger.Warn("could not tell systemd that the member is ready", "error", err)
		}
	}
	select {
	case <-ctx.Done():
		logger.Info("shutting down")
		member.HandOver()
	case <-member.Done():
	}
	if errors.Is(member.Err(), store.ErrRemoved) { // It was asked for, so a supervisor has nothing to mend.
		return nil
	}
	return member.Err()
}

// startUnlessStopped lets the process end during a start that waits for room on the disk. That is as safe as a kill.
func startUnlessStopped(ctx context.Context, cfg store.Config) (*store.Member, error) {
	var member *store.Member
	started := make(chan error, 1)
	go func() {
		var err error
		member, err = store.Start(cfg)
		started <- err
	}()
	select {
	case err := <-started:
		return member, err
	case <-ctx.Done():
	}
	select {
	case err := <-started:
		return member, err
	case <-time.After(drainTimeout):
		return nil, errors.New("stopped before the start had finished")
	}
}

func checkHashes(ctx context.Context, member *store.Member, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, firstCheckTimeout)
	defer cancel()
	if err := member.CheckHashes(ctx); err != nil {
		logger.Warn("could not compare the members' hashes", "error", err)
	}
}

// serve answers on the ports until stop is called.
func serve(api *etcdapi.Server, ports *ports, logger *slog.Logger) (stop func()) {
	var serving sync.WaitGroup
	serving.Go(func() { _ = api.ServeGRPC(ports.grpc) }) // An inlet fails only by being closed.
	var servers []*http.Server
	for inlet, handler := range map[*inlet]http.Handler{ports.http: api.ClientHandler(), ports.metrics: api.MonitoringHandler()} {
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: greetingTimeout, IdleTimeout: 5 * time.Minute,
			ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		}
		servers = append(servers, server)
		serving.Go(func() { _ = server.Serve(inlet) })
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		ports.refuseClients()
		api.Shutdown(ctx)
		for _, server := range servers {
			if server.Shutdown(ctx) != nil {
				_ = server.Close()
			}
		}
		serving.Wait()
	}
}
