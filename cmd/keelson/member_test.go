package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/keelson/keelson/internal/must"
)

// A site is one plane on several machines.
type site struct {
	*testing.T
	planes      []plane
	dirs, peers []string
	invitation  string
}

// grow starts a plane with no peers, gives it an object, and takes it to so many machines.
func grow(t *testing.T, machines int) *site {
	s := &site{T: t, planes: make([]plane, machines), peers: must.FreeAddresses(t, machines), invitation: filepath.Join(t.TempDir(), "invitation")}
	for range machines {
		s.dirs = append(s.dirs, t.TempDir())
	}
	alone := startUp(t, s.dirs[0])
	alone.addMap(t, "early")
	wantOutput(t, false, "restart it with --peer-address", "member", "invite", s.invitation, "--data-dir", s.dirs[0])
	kill(alone.Cmd)
	s.start(0)
	wantOutput(t, true, "--join", "member", "invite", s.invitation, "--data-dir", s.dirs[0])
	for i := 1; i < machines; i++ {
		s.start(i, "--join", s.invitation)
	}
	return s
}

func (s *site) start(i int, flags ...string) {
	s.planes[i] = startUp(s.T, s.dirs[i], append(flags, "--peer-address", s.peers[i])...)
}

func (s *site) status(i int) func() string {
	return status(s.T, "--kubeconfig", filepath.Join(s.dirs[i], "kubeconfig"))
}

func (s *site) refused(i int, want string, flags ...string) {
	s.Helper()
	wantOutput(s.T, false, want, append([]string{"up", "--data-dir", s.dirs[i], "--listen", anyPort}, flags...)...)
}

// write tries until one write is acknowledged, since the leader may have just died.
func (s *site) write(i int) (name string) {
	awaitText(s.T, func() string {
		made, err := s.planes[i].ConfigMaps("default").Create(s.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "w-"}}, metav1.CreateOptions{})
		name = made.Name
		return fmt.Sprint(err)
	}, "<nil>")
	return name
}

func TestAPlaneGrowsToThreeAndOutlivesEachMachine(t *testing.T) {
	t.Parallel()
	s := grow(t, 3)
	awaitText(t, s.status(2), append([]string{"can take 1 more failure"}, s.peers...)...)
	must.Do(os.Remove(s.invitation)) // The flag may stay in a unit.
	written := []string{"early"}
	for i := range s.planes {
		written = append(written, s.write(i))
		kill(s.planes[i].Cmd)
		other := (i + 1) % 3
		written = append(written, s.write(other))
		awaitText(t, s.status(other), "member "+s.peers[i]+" doesn't answer", "can take 0 more failures", "not healthy")
		if i == 0 {
			wantOutput(t, false, "every machine must take part", "rotate", "begin", "--data-dir", s.dirs[other])
			s.refused(i, "start it with --peer-address "+s.peers[i])
			s.start(i)
		} else {
			s.peers[i] = must.FreeAddresses(t, 1)[0] // It has moved meanwhile.
			s.start(i, "--join", s.invitation)
		}
	}
	config := issued(t, s.dirs[0], "ann", "--group", "system:masters")
	for _, p := range s.planes {
		config.Host = "https://" + p.address
		for _, name := range written {
			must.Get(must.Get(corev1client.NewForConfig(config)).ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{}))
		}
	}
	rotateUnderLoad(t, s.planes, s.dirs)
	s.planes[2].CoreV1Client = must.Get(corev1client.NewForConfig(issued(t, s.dirs[2], "ann", "--group", "system:masters")))

	// A machine loses its disk, and comes back at the same address.
	kill(s.planes[1].Cmd)
	wantOutput(t, true, "--join", "member", "invite", s.invitation, "--data-dir", s.dirs[2])
	must.Do(os.RemoveAll(filepath.Join(s.dirs[1], "store")))
	s.refused(1, "has no objects", "--peer-address", s.peers[1])
	s.write(2)
	s.refused(1, "keelson member remove "+s.peers[1], "--peer-address", s.peers[1], "--join", s.invitation)
	wantOutput(t, false, "has no member", "member", "remove", "nowhere:1", "--data-dir", s.dirs[2])
	wantOutput(t, false, "is this machine", "member", "remove", s.peers[2], "--data-dir", s.dirs[2])
	wantOutput(t, true, "Removed", "member", "remove", s.peers[1], "--data-dir", s.dirs[2])
	s.start(1, "--join", s.invitation)
	awaitText(t, s.status(1), "can take 1 more failure")
	must.Get(s.planes[1].ConfigMaps("default").Get(t.Context(), "early", metav1.GetOptions{}))
}

func TestAGrownPlaneIsRestoredAndGrowsAgain(t *testing.T) {
	t.Parallel()
	s, file := grow(t, 2), filepath.Join(t.TempDir(), "plane.db")
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", file, "--kubeconfig", filepath.Join(s.dirs[0], "kubeconfig"))
	lost := s.planes[0].addMap(t, "lost")
	restore := []string{"snapshot", "restore", file, "--data-dir", s.dirs[1], "--replace"}
	kill(s.planes[1].Cmd)
	wantOutput(t, false, "still runs on "+s.peers[0], restore...)
	awaitText(t, s.status(0), "knows no leader", "restore that with --replace")
	kill(s.planes[0].Cmd)
	wantOutput(t, true, "Restored", restore...)
	s.start(1, "--join", s.invitation)

	wantOutput(t, true, "--join", "member", "invite", s.invitation, "--data-dir", s.dirs[1])
	s.refused(0, "has objects of its own", "--peer-address", s.peers[0], "--join", s.invitation)
	s.dirs[0] = t.TempDir()
	s.start(0, "--join", s.invitation)
	must.Get(s.planes[0].ConfigMaps("default").Get(t.Context(), "early", metav1.GetOptions{}))
	if got := s.planes[0].resume(t, lost); got != "expired" {
		t.Errorf("from the lost revision, the watch gave %s", got)
	}

	// An authority that is added on one machine.
	other := t.TempDir()
	kill(startUp(t, other).Cmd)
	bundle := filepath.Join(s.dirs[0], "pki", "ca.crt")
	must.Do(os.WriteFile(bundle, append(must.Get(os.ReadFile(bundle)), must.Get(os.ReadFile(filepath.Join(other, "pki", "ca.crt")))...), 0o600))
	awaitText(t, s.status(1), "have different keys")
	wantOutput(t, false, "has other keys", "rotate", "begin", "--data-dir", s.dirs[1])
	wantOutput(t, true, "the same keys", "rotate", "share", "--data-dir", s.dirs[0])
	if report := s.status(1)(); strings.Contains(report, "different keys") {
		t.Error(report)
	}

	wantOutput(t, true, "Removed", "member", "remove", s.peers[1], "--data-dir", s.dirs[0])
	if s.planes[1].Wait() == nil {
		t.Error("the removed machine ended as if nothing had happened")
	}
	s.refused(1, "has been removed", "--peer-address", s.peers[1])
	kill(s.planes[0].Cmd)
	startUp(t, s.dirs[0]).addMap(t, "alone")
}

func TestAJoinThatIsRefusedChangesNothing(t *testing.T) {
	t.Parallel()
	s, files, dir := grow(t, 1), t.TempDir(), t.TempDir()
	whole, peer := string(must.Get(os.ReadFile(s.invitation))), must.FreeAddresses(t, 1)[0]
	write := func(name, text string) string {
		must.Do(os.WriteFile(filepath.Join(files, name), []byte(text), 0o600))
		return filepath.Join(files, name)
	}
	expired := filepath.Join(files, "expired")
	wantOutput(t, true, "--join", "member", "invite", expired, "--ttl", "1ns", "--data-dir", s.dirs[0])
	before := contents(dir)
	s.dirs[0] = dir
	for want, flags := range map[string][]string{
		"needs --peer-address":   {"--join", s.invitation},
		`"0.0.0.0:1" is not`:     {"--peer-address", "0.0.0.0:1"},
		`"localhost" is not`:     {"--peer-address", "localhost"},
		"with a free port":       {"--peer-address", s.peers[0], "--join", s.invitation},
		"not a whole invitation": {"--peer-address", peer, "--join", write("cut", whole[:len(whole)/2])},
		"expired on":             {"--peer-address", peer, "--join", expired},
		"encrypts its objects":   {"--peer-address", peer, "--join", write("encrypted", strings.Replace(whole, `"encrypted": false`, `"encrypted": true`, 1))},
	} {
		if s.refused(0, want, flags...); !maps.Equal(before, contents(dir)) {
			t.Fatalf("%v changed the directory", flags)
		}
	}
	startUp(t, dir, "--peer-address", peer, "--join", write("saved", "\ufeff"+strings.ReplaceAll(whole, "\n", "\r\n"))).addMap(t, "joined")
}

func TestMistakesOnOneMachineDoNotSpread(t *testing.T) {
	t.Parallel()
	s := grow(t, 2)
	key := filepath.Join(s.dirs[1], "pki", "sa.key")
	good := must.Get(os.ReadFile(key))
	unusable := must.Get(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	must.Do(os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: unusable}), 0o600))
	wantOutput(t, false, "was not shared", "rotate", "share", "--data-dir", s.dirs[1])
	if string(must.Get(os.ReadFile(filepath.Join(s.dirs[0], "pki", "sa.key")))) != string(good) {
		t.Error("the other machine got the key")
	}

	kill(s.planes[1].Cmd)
	wantOutput(t, false, "may lack the latest writes", "snapshot", "save", filepath.Join(t.TempDir(), "plane.db"), "--kubeconfig", filepath.Join(s.dirs[0], "kubeconfig"))
	must.Do(os.Remove(key))
	s.refused(1, "copy the folder pki", "--peer-address", s.peers[1])
	must.Do(os.WriteFile(key, good, 0o600))

	clone := filepath.Join(t.TempDir(), "clone")
	must.Do(os.CopyFS(clone, os.DirFS(s.dirs[1])))
	s.start(1)
	wantOutput(t, false, "is a copy of the machine that runs at "+s.peers[1], "up", "--data-dir", clone, "--listen", anyPort, "--peer-address", must.FreeAddresses(t, 1)[0])
}
