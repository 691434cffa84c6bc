package connlimit

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"

	"github.com/keelson/keelson/internal/must"
)

// flood always has another connection waiting.
type flood struct{ net.Listener }

func (flood) Close() error { return nil }

func (flood) Accept() (net.Conn, error) {
	conn, _ := net.Pipe()
	return conn, nil
}

func TestListenersShareALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := Of(512, slog.New(slog.DiscardHandler))
		accepted := make(chan net.Conn, 512)
		for range 2 {
			l := limits.Clients.Listener(flood{})
			defer func() { must.Do(l.Close()) }()
			go func() {
				conn, err := l.Accept()
				for ; err == nil; conn, err = l.Accept() {
					accepted <- conn
				}
				if !errors.Is(err, net.ErrClosed) {
					t.Error(err)
				}
			}()
		}
		want := func(when string) {
			if synctest.Wait(); len(accepted) != 248 {
				t.Fatalf("%s, %d connections are open", when, len(accepted))
			}
		}
		want("in a flood")
		must.Get(limits.Peers.Listener(flood{}).Accept())
		must.Get(limits.Probes.Listener(flood{}).Accept())

		conn := <-accepted
		must.Do(errors.Join(conn.Close(), conn.Close()))
		want("after one was closed twice")
	})
}
