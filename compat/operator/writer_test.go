//go:build rig

package operator_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/must"
)

// dialer connects to the client Service, or to one member.
func (c *cluster) dialer(member string) func() *clientv3.Client {
	host := c.name() + "-client"
	if member != "" {
		host = member + "." + c.name()
	}
	config := clientv3.Config{Endpoints: []string{host + "." + c.Namespace + ".svc.cluster.local:2379"}, Logger: zap.NewNop()}
	if c.Spec.TLS != nil {
		var secret corev1.Secret
		must.Do(kube().Get(c.Context(), client.ObjectKey{Namespace: c.Namespace, Name: "example-client-tls"}, &secret))
		pair := must.Get(tls.X509KeyPair(secret.Data["etcd-client.crt"], secret.Data["etcd-client.key"]))
		config.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
		config.TLS.RootCAs.AppendCertsFromPEM(secret.Data["etcd-client-ca.crt"])
	}
	return func() *clientv3.Client { return must.Get(clientv3.New(config)) }
}

// do repeats a request, on a new connection each time, until it succeeds.
func (c *cluster) do(member string, request func(context.Context, *clientv3.Client) error) {
	c.Helper()
	dial := c.dialer(member)
	for start := time.Now(); ; time.Sleep(time.Second) {
		store := dial()
		ctx, cancel := context.WithTimeout(c.Context(), 10*time.Second)
		err := request(ctx, store)
		cancel()
		if _ = store.Close(); err == nil {
			return
		} else if time.Since(start) > time.Minute {
			c.Fatal(err)
		}
	}
}

// read returns each written key's revision, and the store's.
func (c *cluster) read(member string, options ...clientv3.OpOption) (keys map[string]int64, revision int64) {
	c.Helper()
	c.do(member, func(ctx context.Context, store *clientv3.Client) error {
		all, err := store.Get(ctx, "/written/", append(options, clientv3.WithPrefix())...)
		if err != nil {
			return err
		}
		keys, revision = map[string]int64{}, all.Header.Revision
		for _, kv := range all.Kvs {
			keys[string(kv.Key)] = kv.ModRevision
		}
		return nil
	})
	return keys, revision
}

type write struct {
	key      string
	revision int64
}

// A writer puts new keys through the client Service until the test ends, and remembers those that were acknowledged.
type writer struct {
	c     *cluster
	mu    sync.Mutex
	acked []write
	// excused are spans of revisions, from just after the first up to the second, that a recovery or a restore dropped.
	excused [][2]int64
}

func (c *cluster) startWriter() *writer {
	w, dial := &writer{c: c}, c.dialer("")
	var running sync.WaitGroup
	c.Cleanup(running.Wait)
	running.Go(func() {
		store := dial()
		for i := 0; c.Context().Err() == nil; i++ {
			key := fmt.Sprintf("/written/%08d", i)
			ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
			put, err := store.Put(ctx, key, key)
			cancel()
			if err != nil {
				_ = store.Close()
				store = dial()
			} else {
				w.mu.Lock()
				w.acked = append(w.acked, write{key, put.Header.Revision})
				w.mu.Unlock()
			}
			time.Sleep(100 * time.Millisecond)
		}
		_ = store.Close()
	})
	w.awaitWrites()
	return w
}

func (w *writer) writes() []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.acked)
}

func (w *writer) awaitWrites() {
	w.c.Helper()
	before := len(w.writes())
	w.c.await("more writes", func() bool { return len(w.writes()) >= before+5 })
}

// excuseAfter allows the loss of the old cluster's writes beyond its successor's source.
func (w *writer) excuseAfter(source int64) {
	writes := w.writes()
	w.excused = append(w.excused, [2]int64{source, writes[len(writes)-1].revision + 1_000_000})
}

// check requires that writes go on, that no revision was reused, and that every write is there.
func (w *writer) check() {
	w.c.Helper()
	w.awaitWrites()
	writes, lost := w.writes(), 0
	stored, _ := w.c.read("")
	for i, each := range writes {
		switch {
		case i > 0 && each.revision <= writes[i-1].revision:
			w.c.Fatalf("%v was acknowledged after %v", each, writes[i-1])
		case stored[each.key] == each.revision:
		case slices.ContainsFunc(w.excused, func(span [2]int64) bool { return span[0] < each.revision && each.revision <= span[1] }):
			lost++
		default:
			w.c.Fatalf("%v was acknowledged, and the store has it at revision %d", each, stored[each.key])
		}
	}
	w.c.Logf("%d acknowledged writes, of which %d were beyond a recovery's source", len(writes), lost)
}
