package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/must"
)

const anyPort = "127.0.0.1:0"

func upCommand(t *testing.T, dir, listen string) *exec.Cmd {
	return keelson(t, "up", "--data-dir", dir, "--listen", listen)
}

type plane struct {
	*exec.Cmd
	*corev1client.CoreV1Client
	address string
}

// startUp follows the line that up prints, as a user's shell would.
func startUp(t *testing.T, dir string, flags ...string) plane {
	t.Helper()
	cmd := upCommand(t, dir, anyPort)
	cmd.Args, cmd.Stderr = append(cmd.Args, flags...), t.Output()
	lines := bufio.NewScanner(must.Get(cmd.StdoutPipe()))
	must.Do(cmd.Start())
	t.Cleanup(func() { kill(cmd) })
	for lines.Scan() {
		if strings.Contains(lines.Text(), "export KUBECONFIG=") {
			path := must.Get(exec.Command("sh", "-c", lines.Text()+`; printf %s "$KUBECONFIG"`).Output())
			config := must.Get(clientcmd.BuildConfigFromFlags("", string(path)))
			return plane{cmd, must.Get(corev1client.NewForConfig(config)), strings.TrimPrefix(config.Host, "https://")}
		}
	}
	t.Fatal("keelson up ended before it was ready")
	return plane{}
}

// contents describes every file below dir.
func contents(dir string) map[string]string {
	found := map[string]string{}
	must.Do(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			data, _ := os.ReadFile(path) // A folder has none.
			found[path] = fmt.Sprint(must.Get(entry.Info()).Mode(), string(data))
		}
		return err
	}))
	return found
}

func TestKillAndRestart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not yet", "it's $HOME")
	first := startUp(t, dir)
	created := must.Get(first.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{}))
	kill(first.Cmd)

	for _, name := range []string{"kubeconfig", "pki/ca.key", "pki/sa.key"} {
		if mode := must.Get(os.Stat(filepath.Join(dir, name))).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	edited := must.Get(clientcmd.LoadFromFile(kubeconfig))
	edited.Contexts[edited.CurrentContext].Namespace = "mine"
	must.Do(clientcmd.WriteToFile(*edited, kubeconfig))

	got := must.Get(startUp(t, dir).ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{}))
	if got.UID != created.UID || got.ResourceVersion != created.ResourceVersion {
		t.Errorf("got %s at %s, want %s at %s", got.UID, got.ResourceVersion, created.UID, created.ResourceVersion)
	}
	if now := must.Get(clientcmd.LoadFromFile(kubeconfig)); now.Contexts[now.CurrentContext].Namespace != "mine" {
		t.Error("the restart dropped the user's change to the kubeconfig")
	}
}

func TestFirstStartKilledAnywhere(t *testing.T) {
	for _, stage := range []string{".", "FORMAT", "store", "pki/ca.key", "pki/ca.crt", "kubeconfig"} {
		t.Run("once there is "+stage, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "data")
			cmd := upCommand(t, dir, anyPort)
			must.Do(cmd.Start())
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Microsecond) {
				if _, err := os.Stat(filepath.Join(dir, stage)); err == nil {
					break
				} else if time.Now().After(deadline) {
					t.Fatal(err)
				}
			}
			kill(cmd)
			must.Get(startUp(t, dir).Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{}))
		})
	}
	t.Run("in the first write", func(t *testing.T) {
		dir := t.TempDir()
		must.Do(os.WriteFile(filepath.Join(dir, "FORMAT.tmp"), []byte("keel"), 0o600))
		must.Get(startUp(t, dir).Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{}))
	})
}

func TestInterruptEndsWatches(t *testing.T) {
	p := startUp(t, t.TempDir())
	stream := must.Get(p.RESTClient().Get().Resource("namespaces").Param("watch", "true").Stream(t.Context()))
	defer func() { _ = stream.Close() }()
	silent := must.Get(net.Dial("tcp", p.address))
	defer func() { _ = silent.Close() }()

	must.Do(p.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, stream) // On a loaded machine the stream may be cut rather than ended.
	if err := p.Wait(); err != nil {
		t.Errorf("keelson up ended with %v", err)
	}
}

func TestQuotaCanBeRaised(t *testing.T) {
	dir, large := t.TempDir(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "large"}, Data: map[string]string{"k": strings.Repeat("v", 900_000)}}
	p := startUp(t, dir, "--quota-backend-bytes=1000000")
	if _, err := p.ConfigMaps("default").Create(t.Context(), large, metav1.CreateOptions{}); err == nil || !strings.Contains(err.Error(), "space exceeded") {
		t.Fatalf("past the quota: got %v", err)
	}
	kill(p.Cmd)
	must.Get(startUp(t, dir, "--quota-backend-bytes=9000000").ConfigMaps("default").Create(t.Context(), large, metav1.CreateOptions{}))
}

func TestRefusals(t *testing.T) {
	busy := t.TempDir()
	running := startUp(t, busy)
	for name, c := range map[string]struct {
		files       map[string]string
		dir, listen string
		mode        fs.FileMode
		want        string
	}{
		"a second up":             {dir: busy, listen: running.address, want: "in use by another keelson: stop that one"},
		"a port in use":           {dir: "new", listen: running.address, want: "is in use: stop what listens there"},
		"an address with no port": {dir: "new", listen: "localhost", want: "give --listen an address"},
		"a foreign directory":     {files: map[string]string{"notes\n.txt": ""}, want: `such as "notes\n.txt": choose a new or empty`},
		"a foreign FORMAT":        {files: map[string]string{"FORMAT": "A4"}, want: "didn't write: choose a new or empty"},
		"a newer format":          {files: map[string]string{"FORMAT": "keelson-up 3\n"}, want: "format 3, newer than this Keelson's 2: upgrade"},
		"a file":                  {files: map[string]string{"file": ""}, dir: "file", want: "can't be written (not a directory)"},
		"a path below a file":     {files: map[string]string{"file": ""}, dir: "file/data", want: "can't be written (not a directory)"},
		"an unwritable directory": {mode: 0o500, want: "can't be written (permission denied)"},
		"an unwritable parent":    {mode: 0o500, dir: "new", want: "can't be written (permission denied)"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for name, text := range c.files {
				must.Do(os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
			}
			if c.mode != 0 {
				if os.Geteuid() == 0 {
					t.Skip("modes don't stop root")
				}
				must.Do(os.Chmod(root, c.mode))
			}
			before := contents(root)
			cmd := upCommand(t, cmp.Or(c.dir, "."), cmp.Or(c.listen, anyPort))
			cmd.Dir = root
			out, _ := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != 1 || strings.Count(string(out), "\n") != 1 || !strings.Contains(string(out), c.want) {
				t.Errorf("got %v and %q, want status 1 and one line with %q", cmd.ProcessState, out, c.want)
			}
			if after := contents(root); !maps.Equal(before, after) {
				t.Errorf("the files changed from %q to %q", before, after)
			}
		})
	}
	must.Get(running.Namespaces().Get(t.Context(), "default", metav1.GetOptions{}))
}

func TestMistypedCommandsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"up --from-snapshot=": "--from-snapshot is empty",
		"snapshot status":     "name one file",
		"completion dos":      `unknown command "dos"`,
	} {
		if out, err := keelson(t, strings.Fields(line)...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %v and %s, want %s", line, err, out, want)
		}
	}
}
