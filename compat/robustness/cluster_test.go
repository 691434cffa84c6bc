//go:build slow

package robustness

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/internal/must"
)

const size = 3

type member struct {
	url, dir string
	argv     []string
	log      *os.File
	process  *exec.Cmd
}

func (m *member) start() {
	m.process = exec.Command(m.argv[0], m.argv[1:]...)
	m.process.Stderr, m.process.SysProcAttr = m.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must.Do(m.process.Start())
}

func (m *member) signal(s syscall.Signal) { must.Do(m.process.Process.Signal(s)) }

// kill fails the test if the member had ended by itself.
func (m *member) kill(t *testing.T) {
	if m.process.ProcessState != nil {
		return
	}
	m.signal(syscall.SIGKILL)
	if err := m.process.Wait(); m.process.ProcessState.Exited() {
		t.Errorf("the member at %s had ended: %v", m.url, err)
	}
}

// cluster has a relay in front of each member's peer port.
type cluster struct {
	members []*member
	peers   []string // The relays' URLs.
	client  *clientv3.Client

	mu  sync.Mutex
	cut func(from, to int) bool
}

func startCluster(t *testing.T) *cluster {
	keelson := os.Getenv("KEELSON")
	if keelson == "" {
		t.Fatal("set KEELSON to the absolute path of a built keelson")
	}
	c, founders := &cluster{}, []string{}
	var relays []net.Listener
	for i := range size {
		l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { must.Do(l.Close()) })
		relays, c.peers = append(relays, l), append(c.peers, "http://"+l.Addr().String())
		founders = append(founders, fmt.Sprintf("m%d=%s", i, c.peers[i]))
	}
	addresses := must.FreeAddresses(t, 2*size)
	for i := range size {
		go c.relay(relays[i], i, addresses[size+i])
		m := &member{url: "http://" + addresses[i], dir: t.TempDir(), log: must.Get(os.Create(filepath.Join(t.TempDir(), "log")))}
		m.argv = []string{
			keelson, "store", fmt.Sprint("--name=m", i), "--data-dir=" + m.dir, "--initial-cluster=" + strings.Join(founders, ","),
			"--listen-client-urls=" + m.url, "--advertise-client-urls=" + m.url, "--listen-peer-urls=http://" + addresses[size+i], "--initial-advertise-peer-urls=" + c.peers[i],
			"--heartbeat-interval=50", "--election-timeout=500", "--watch-progress-notify-interval=100ms",
		}
		m.start()
		t.Cleanup(func() {
			if m.kill(t); t.Failed() {
				t.Logf("the log of m%d:\n%s", i, must.Get(os.ReadFile(m.log.Name())))
			}
			must.Do(m.log.Close())
		})
		c.members = append(c.members, m)
	}
	c.client = must.Get(clientv3.New(clientv3.Config{Endpoints: c.urls(), Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = c.client.Close() })
	return c
}

func (c *cluster) urls() (urls []string) {
	for _, m := range c.members {
		urls = append(urls, m.url)
	}
	return urls
}

// partition holds up all bytes on the links that cut names, as lost packets do. Nil heals them.
func (c *cluster) partition(cut func(from, to int) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = cut
}

func (c *cluster) isCut(from, to int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cut != nil && c.cut(from, to)
}

func (c *cluster) relay(l net.Listener, to int, address string) {
	for {
		in, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = in.Close() }()
			var head bytes.Buffer
			request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(in, &head)))
			if err != nil {
				return
			}
			from := slices.Index(c.peers, request.Header.Get("Keelson-Peer-Url"))
			out, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(link{out, c, from, to}, io.MultiReader(&head, in)) // Either end may be killed.
				_ = out.Close()
			}()
			_, _ = io.Copy(link{in, c, to, from}, out)
		}()
	}
}

type link struct {
	io.Writer
	cluster  *cluster
	from, to int
}

func (l link) Write(p []byte) (int, error) {
	for l.cluster.isCut(l.from, l.to) {
		time.Sleep(10 * time.Millisecond)
	}
	return l.Writer.Write(p)
}
