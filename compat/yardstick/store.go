//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// A cluster is the members of a store, with etcd's default settings.
type cluster struct {
	*run
	dataDir string
	nodes   []*node
	conns   []*clientv3.Client
}

type node struct {
	*proc
	name, clientURL, peerURL string
	client                   *clientv3.Client
}

// startStore starts n members on empty directories and waits until all serve.
func (r *run) startStore(dataDir string, n int) (*cluster, error) {
	if strings.TrimSpace(r.store) == "" {
		return nil, errors.New("-store is required")
	}
	addrs, err := freeAddrs(2 * n)
	if err != nil {
		return nil, err
	}
	c := &cluster{run: r, dataDir: dataDir}
	for i := range n {
		m := &node{name: fmt.Sprint("m", i), clientURL: "http://" + addrs[2*i], peerURL: "http://" + addrs[2*i+1]}
		if m.client, err = r.dial(m.clientURL); err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, m)
	}
	return c, c.bootAll(nil)
}

// dial makes a client that reconnects at once and closes with the run.
func (r *run) dial(url string) (*clientv3.Client, error) {
	eager := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 2 * time.Millisecond, Multiplier: 1.05, MaxDelay: 20 * time.Millisecond},
		MinConnectTimeout: 5 * time.Second,
	})
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{url}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{eager, grpc.WithNoProxy()},
	})
	if err == nil {
		context.AfterFunc(r.ctx, func() { _ = client.Close() })
	}
	return client, err
}

// connect opens the connections for a load, spread over the members.
func (c *cluster) connect() error {
	for i := range connections {
		client, err := c.dial(c.nodes[i%len(c.nodes)].clientURL)
		if err != nil {
			return err
		}
		if _, err := client.Get(c.ctx, "health"); err != nil {
			return err
		}
		c.conns = append(c.conns, client)
	}
	return nil
}

func (c *cluster) conn(client int) *clientv3.Client { return c.conns[client%len(c.conns)] }

func (c *cluster) boot(m *node, wrapper []string) (err error) {
	var peers []string
	for _, peer := range c.nodes {
		peers = append(peers, peer.name+"="+peer.peerURL)
	}
	m.proc, err = c.spawn(wrapper, c.store,
		"--name="+m.name,
		"--data-dir="+filepath.Join(c.dataDir, m.name),
		"--listen-client-urls="+m.clientURL,
		"--advertise-client-urls="+m.clientURL,
		"--listen-peer-urls="+m.peerURL,
		"--initial-advertise-peer-urls="+m.peerURL,
		"--initial-cluster="+strings.Join(peers, ","))
	return err
}

func (c *cluster) bootAll(wrapper []string) error {
	for _, m := range c.nodes {
		if err := c.boot(m, wrapper); err != nil {
			return err
		}
	}
	return c.awaitHealthy()
}

// awaitHealthy waits until every member answers a linearizable read.
func (c *cluster) awaitHealthy() error {
	for _, m := range c.nodes {
		err := c.await(m.name+" to serve", func() error {
			ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
			defer cancel()
			_, err := m.client.Get(ctx, "health")
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// leader returns the index of the member that says it leads, and its term.
func (c *cluster) leader() (index int, term uint64, err error) {
	err = c.await("a leader", func() error {
		index = -1
		for i, m := range c.nodes {
			status, err := m.client.Status(c.ctx, m.clientURL)
			if err != nil {
				return err
			}
			if status.Leader == status.Header.GetMemberId() && status.RaftTerm >= term {
				index, term = i, status.RaftTerm
			}
		}
		if index < 0 {
			return errors.New("no member leads")
		}
		return nil
	})
	return index, term, err
}
