package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/must"
)

// A holder has a certificate and a token, and the bundle of the time when it got them.
type holder [2]*rest.Config

func newHolder(t *testing.T, p plane, dir string) holder {
	admin := issued(t, dir, "ann", "--group", "system:masters")
	token := must.Get(must.Get(corev1client.NewForConfig(admin)).ServiceAccounts("default").CreateToken(t.Context(), "s", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))
	return holder{admin, {Host: "https://" + p.address, BearerToken: token.Status.Token, TLSClientConfig: rest.TLSClientConfig{CAData: admin.CAData}}}
}

// ask makes a new connection for each credential, so that the server's certificate is verified each time.
func (h holder) ask(ctx context.Context, p plane) (errs [2]error) {
	for i, config := range h {
		config = rest.CopyConfig(config)
		config.Host, config.NextProtos = "https://"+p.address, []string{"http/1.1"}
		errs[i] = must.Get(corev1client.NewForConfig(config)).RESTClient().Get().AbsPath("/api").SetHeader("Connection", "close").Do(ctx).Error()
	}
	return errs
}

// rotateUnderLoad takes a plane through all stages, each from another of its machines, while a client that keeps up asks them all.
func rotateUnderLoad(t *testing.T, planes []plane, dirs []string) {
	first := planes[0]
	must.Get(first.ServiceAccounts("default").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{}))
	var current holder
	var turn sync.Mutex
	renew := func() holder {
		fresh := newHolder(t, first, dirs[0])
		turn.Lock()
		defer turn.Unlock()
		current = fresh
		return fresh
	}
	renew()
	var load sync.WaitGroup
	var done atomic.Bool
	defer load.Wait()
	defer done.Store(true)
	load.Go(func() {
		for i := 0; !done.Load(); i++ {
			turn.Lock()
			if errs := current.ask(t.Context(), planes[i%len(planes)]); errs != [2]error{} {
				t.Errorf("a request failed: %v", errs)
				done.Store(true)
			}
			turn.Unlock()
			time.Sleep(20 * time.Millisecond)
		}
	})
	stages := 0
	advance := func(stage, says string) holder {
		stages++
		wantOutput(t, true, says, "rotate", stage, "--data-dir", dirs[stages%len(dirs)])
		fresh := renew()
		maps := must.Get(corev1client.NewForConfig(fresh[0]))
		for _, at := range [][3]string{{"default", "kube-root-ca.crt", "ca.crt"}, {"kube-system", "extension-apiserver-authentication", "client-ca-file"}} {
			awaitText(t, func() string {
				published, _ := maps.ConfigMaps(at[0]).Get(t.Context(), at[1], metav1.GetOptions{}) // It is empty until it exists.
				return fmt.Sprint(at[1], " ", len(published.Data[at[2]]) == len(fresh[0].CAData))
			}, "true")
		}
		return fresh
	}
	wantOutput(t, false, "must begin first", "rotate", "switch", "--data-dir", dirs[0])
	old := advance("begin", "are trusted")
	if count := strings.Count(string(old[0].CAData), "BEGIN"); count != 2 {
		t.Errorf("the bundle has %d authorities", count)
	}
	wantOutput(t, false, "must switch first", "rotate", "finish", "--data-dir", dirs[0])
	advance("switch", "keys sign")
	for _, p := range planes {
		if errs := old.ask(t.Context(), p); errs != [2]error{} {
			t.Errorf("after the switch, the old credentials got %v", errs)
		}
	}
	advance("finish", "are gone")
	for _, p := range planes {
		if errs := old.ask(t.Context(), p); !apierrors.IsUnauthorized(errs[0]) || !apierrors.IsUnauthorized(errs[1]) {
			t.Errorf("at the end, the old credentials got %v", errs)
		}
	}
	for _, dir := range dirs {
		awaitText(t, status(t, "--kubeconfig", filepath.Join(dir, "kubeconfig")), "MEMBER")
	}
}

func TestRotationFailsNoRequestAndRefusesOldCredentialsAtItsEnd(t *testing.T) {
	t.Parallel()
	dir, further := t.TempDir(), t.TempDir()
	kill(startUp(t, further).Cmd)
	p := startUp(t, dir)
	rotateUnderLoad(t, []plane{p}, []string{dir})

	// A file of further authorities must not freeze the plane's own, and a stage may come while the plane is stopped.
	kill(p.Cmd)
	wantOutput(t, true, "are trusted", "rotate", "begin", "--data-dir", dir)
	p = startUp(t, dir, "--client-ca-file", filepath.Join(further, "pki", "ca.crt"))
	old := newHolder(t, p, dir)
	wantOutput(t, true, "keys sign", "rotate", "switch", "--data-dir", dir)
	wantOutput(t, true, "are gone", "rotate", "finish", "--data-dir", dir)
	if errs := old.ask(t.Context(), p); !apierrors.IsUnauthorized(errs[0]) {
		t.Errorf("the old certificate got %v", errs[0])
	}
}

func TestKeysThatTurnBadOrGoMissingStayInForce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := background(t, "up", "--data-dir", dir, "--listen", anyPort)
	awaitText(t, p.log, "is ready")
	key := filepath.Join(dir, "pki", "sa.key")
	must.Do(os.WriteFile(key, []byte("damaged"), 0o600))
	awaitText(t, p.log, "stay in force", "holds no private key")
	must.Do(os.Remove(key))
	awaitText(t, p.log, "no such file")
	if _, err := os.Stat(key); err == nil {
		t.Error("a new key was made")
	}
	awaitText(t, status(t, "--kubeconfig", filepath.Join(dir, "kubeconfig")), "MEMBER")
}
