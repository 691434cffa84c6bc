package apiserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/compat/harness"
)

func (s server) watchFromNow(t *testing.T) watch.Interface {
	now := harness.Must(s.configMaps().List(t.Context(), metav1.ListOptions{}))(t).ResourceVersion
	w := harness.Must(s.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: now}))(t)
	t.Cleanup(w.Stop)
	return w
}

func wantAdded(t *testing.T, w watch.Interface, name string) {
	t.Helper()
	event := <-w.ResultChan()
	if c, _ := event.Object.(*corev1.ConfigMap); event.Type != watch.Added || c.Name != name {
		t.Fatalf("the watch gave %v, want %s added", event, name)
	}
}

func wantExpired(t *testing.T, w watch.Interface) {
	t.Helper()
	if event := <-w.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Fatalf("the watch gave %v, want 410", event)
	}
}

// whileFrozen runs do while a process is stopped, so that it misses what happens.
func whileFrozen(t *testing.T, p *harness.Process, do func()) {
	harness.Check(t, syscall.Kill(p.PID(), syscall.SIGSTOP))
	do()
	harness.Check(t, syscall.Kill(p.PID(), syscall.SIGCONT))
}

func TestTheProtocolHoldsOverTheNetwork(t *testing.T) {
	t.Parallel()
	scripts := filepath.Join(t.TempDir(), "scripts")
	harness.Run(t, exec.Command("go", "test", "-C", "../..", "-vet=off", "-c", "-o", scripts, "./internal/kube/pipeline/rest"))
	onEachBackend(t, func(t *testing.T, backend string) {
		s := startKeelson(t, startStore(t, backend, "http", 1)[0].url, "--etcd-prefix=/other/cluster")
		run := exec.Command(scripts, "-test.run=TestProtocol", "-reference", s.Kubeconfig)
		run.Dir = "../../internal/kube/pipeline/rest"
		harness.Run(t, run)
	})
}

func TestHistoryLastsUntilCompactionAndEventsUntilTheirTime(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, backend string) {
		store := startStore(t, backend, "http", 1)[0]
		s := startKeelson(t, store.url, "--etcd-compaction-interval=0")
		for _, name := range []string{"a", "b", "c"} {
			harness.Must(s.add(t, name))(t)
		}
		next := metav1.ListOptions{Limit: 1, Continue: harness.Must(s.configMaps().List(t.Context(), metav1.ListOptions{Limit: 1}))(t).Continue}
		harness.Check(t, s.configMaps().Delete(t.Context(), "b", metav1.DeleteOptions{}))
		s.Restart() // So that only the store has the past.
		if page := harness.Must(s.configMaps().List(t.Context(), next))(t); page.Items[0].Name != "b" || *page.RemainingItemCount != 1 {
			t.Errorf("the second page is %v", page)
		}

		hasty := startKeelson(t, store.url, "--etcd-compaction-interval=200ms", "--event-ttl=1s")
		s.Await("the list to expire", func() error {
			if _, err := s.configMaps().List(t.Context(), next); !apierrors.IsResourceExpired(err) {
				return fmt.Errorf("got %v", err)
			}
			return nil
		})
		w := harness.Must(s.CoreV1().Events("default").Watch(t.Context(), metav1.ListOptions{}))(t)
		defer w.Stop()
		harness.Must(hasty.CoreV1().Events("default").Create(t.Context(), newEvent(), metav1.CreateOptions{}))(t)
		for _, want := range []watch.EventType{watch.Added, watch.Deleted} {
			if got := <-w.ResultChan(); got.Type != want {
				t.Fatalf("the watch gave %v, want %s", got, want)
			}
		}
	})
}

func newEvent() *corev1.Event {
	return &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "e"}, InvolvedObject: corev1.ObjectReference{Namespace: "default"}}
}

func TestAnOutageGivesErrorsAndLosesNoChange(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, backend string) {
		store := startStore(t, backend, "http", 1)[0]
		s := startKeelson(t, store.url)
		w := s.watchFromNow(t)
		harness.Must(s.add(t, "before"))(t)
		wantAdded(t, w, "before")

		store.Kill()
		if body, err := s.get(t, "/readyz"); err == nil || !strings.Contains(body, "[-]etcd-readiness failed") {
			t.Errorf("/readyz without a store: %v\n%s", err, body)
		}
		if _, err := s.configMaps().List(t.Context(), metav1.ListOptions{}); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a consistent read without a store: %v", err)
		}
		if _, err := s.add(t, "during"); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a write without a store: %v", err)
		}
		harness.Must(s.configMaps().Get(t.Context(), "before", metav1.GetOptions{ResourceVersion: "0"}))(t)

		store.start(t)
		s.awaitReady(t)
		harness.Must(s.add(t, "after"))(t)
		wantAdded(t, w, "after")

		// A write outside the prefix moves the store's revision, and the cache hears of it only by asking.
		store.etcdctl(t, "put", "/elsewhere", "x")
		if names := s.names(t); !slices.Equal(names, []string{"after", "before"}) {
			t.Errorf("got %v", names)
		}
	})
}

func TestTheCacheFollowsABrokenHistory(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, backend string) {
		store := startStore(t, backend, "http", 1)[0]
		s, other := startKeelson(t, store.url), startKeelson(t, store.url)
		harness.Must(s.add(t, "saved"))(t)
		file := filepath.Join(t.TempDir(), "saved.db")
		store.etcdctl(t, "snapshot", "save", file)
		restore := func() {
			store.Kill()
			harness.Check(t, os.RemoveAll(store.dir))
			tool, args := harness.Reference(t, "etcdutl"), []string{"snapshot", "restore", file}
			if backend == "keelson" {
				tool, args = harness.Keelson(t), append(args, "--bump-revision=0")
			}
			harness.Run(t, exec.Command(tool, append(args, store.identity...)...))
			store.start(t)
		}
		overtake := func() {
			other.awaitReady(t)
			for range 40 {
				harness.Must(other.add(t, "brief"))(t)
				harness.Check(t, other.configMaps().Delete(t.Context(), "brief", metav1.DeleteOptions{}))
			}
			harness.Must(other.add(t, "new"))(t)
		}
		for _, c := range []struct {
			name   string
			happen func()
			want   []string
		}{
			{"restored", restore, []string{"saved"}},
			{"restored, and then written past the cache", func() { restore(); overtake() }, []string{"new", "saved"}},
			{"compacted past the cache", func() {
				store.Kill()
				store.start(t)
				other.awaitReady(t)
				for _, name := range []string{"lost", "new"} {
					harness.Check(t, other.configMaps().Delete(t.Context(), name, metav1.DeleteOptions{}))
				}
				store.etcdctl(t, "compact", harness.Must(other.add(t, "last"))(t).ResourceVersion)
			}, []string{"last", "saved"}},
		} {
			t.Log(c.name)
			harness.Must(s.add(t, "lost"))(t)
			w := s.watchFromNow(t)
			whileFrozen(t, s.Process, c.happen)
			s.awaitReady(t)
			if names := s.names(t); !slices.Equal(names, c.want) {
				t.Fatalf("got %v, want %v", names, c.want)
			}
			wantExpired(t, w)
		}
	})
}

func TestFailoverLosesNoWriteAndNoEvent(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, backend string) {
		secured := newStoreTLS(t)
		members := startStore(t, backend, "https", 3, secured.storeFlags()...)
		s := startKeelson(t, members[0].url+","+members[1].url+","+members[2].url, secured.serverFlags()...)
		w := s.watchFromNow(t)

		// A write whose answer is lost may have been stored: each is repeated until it surely is.
		written := 0
		write := func() {
			for range 10 {
				name := fmt.Sprintf("c%03d", written)
				s.Await("a write", func() error {
					err := s.CoreV1().RESTClient().Post().Namespace("default").Resource("configmaps").Timeout(3 * time.Second).
						Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}).Do(t.Context()).Error()
					if apierrors.IsAlreadyExists(err) {
						return nil
					}
					return err
				})
				wantAdded(t, w, name)
				written++
			}
		}
		write()
		for _, m := range members {
			m.Kill()
			write()
			m.start(t)
		}
		for _, m := range members {
			whileFrozen(t, m.Process, write)
		}
		s.awaitReady(t)
		if got := len(s.names(t)); got != written {
			t.Errorf("%d objects after %d writes", got, written)
		}
	})
}

func TestATenantNeedsNoKeyOutsideItsPrefix(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, backend string) {
		secured := newStoreTLS(t)
		store := startStore(t, backend, "https", 1, secured.storeFlags()...)[0]
		for _, command := range []string{
			"user add root --no-password", "user grant-role root root",
			"role add tenant", "role grant-permission tenant --prefix readwrite /tenant/",
			"user add apiserver --no-password", "user grant-role apiserver tenant", "auth enable",
		} {
			store.etcdctl(t, append(strings.Fields(command), "--dial-timeout=1m", "--cacert="+secured.ca, "--cert="+secured.clientCert, "--key="+secured.clientKey)...)
		}
		s := startKeelson(t, store.url, append(secured.serverFlags(), "--etcd-prefix=/tenant", "--etcd-compaction-interval=0")...)
		harness.Must(s.add(t, "own"))(t)
		if names := s.names(t); !slices.Equal(names, []string{"own"}) {
			t.Errorf("got %v", names)
		}
	})
}

func TestOverridesKeepEventsApart(t *testing.T) {
	t.Parallel()
	main, events := startStore(t, "keelson", "http", 1)[0], startStore(t, "etcd", "http", 1)[0]
	s := startKeelson(t, main.url, "--etcd-servers-overrides=/events#"+events.url)
	harness.Must(s.CoreV1().Events("default").Create(t.Context(), newEvent(), metav1.CreateOptions{}))(t)
	harness.Must(s.EventsV1().Events("default").Get(t.Context(), "e", metav1.GetOptions{}))(t)
	if keys := strings.Fields(events.etcdctl(t, "get", "--prefix", "--keys-only", "/")); !slices.Equal(keys, []string{"/registry/events/default/e"}) {
		t.Errorf("the Events' store holds %v", keys)
	}
	if keys := main.etcdctl(t, "get", "--prefix", "--keys-only", "/registry/events"); keys != "" {
		t.Errorf("the main store holds %v", keys)
	}

	events.Kill()
	if body, _ := s.get(t, "/readyz"); !strings.Contains(body, "[+]etcd ok") || !strings.Contains(body, "[-]etcd-override-0 failed") {
		t.Errorf("/readyz without the Events' store:\n%s", body)
	}
	harness.Must(s.add(t, "unaffected"))(t)
	if _, err := s.add(t, "unaffected"); !apierrors.IsAlreadyExists(err) {
		t.Errorf("got %v", err)
	}
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	harness.Check(t, os.WriteFile(path, content, 0o600))
	return path
}
