package keelsontest_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/keelsontest"
)

// A standIn takes the place of a test in examples, and where Start is meant to fail.
type standIn struct {
	testing.TB
	cleanups []func()
	output   strings.Builder
	failed   bool
}

func (s *standIn) Helper()                         {}
func (s *standIn) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *standIn) Failed() bool                    { return s.failed }
func (s *standIn) Logf(format string, args ...any) { fmt.Fprintf(&s.output, format+"\n", args...) }

func (s *standIn) Fatalf(format string, args ...any) {
	s.Logf(format, args...)
	s.failed = true
	panic(s.output.String())
}

func (s *standIn) TempDir() string {
	dir, err := os.MkdirTemp("", "keelsontest")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *standIn) end() {
	for i := len(s.cleanups) - 1; i >= 0; i-- {
		s.cleanups[i]()
	}
}

// failureOf returns what a test would show after Start, or "" if it wouldn't fail.
func failureOf(options ...keelsontest.Option) (output string) {
	s := &standIn{}
	defer func() {
		if cause := recover(); cause != nil && !s.failed {
			panic(cause)
		}
		s.end()
		output = s.output.String()
	}()
	keelsontest.Start(s, options...)
	return ""
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func TestPlanesArePrivateAndKeepHouse(t *testing.T) {
	for i := range 3 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			config := keelsontest.Start(t, keelsontest.WithManifests("testdata/app", "testdata/crds"))
			namespaces := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
			if err := namespaces.Delete(context.Background(), "shop", metav1.DeleteOptions{}); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the namespace went", func() bool {
				_, err := namespaces.Get(context.Background(), "shop", metav1.GetOptions{})
				return apierrors.IsNotFound(err)
			})
		})
	}
}

func TestSimulation(t *testing.T) {
	t.Parallel()
	nodes := dynamic.NewForConfigOrDie(keelsontest.Start(t, keelsontest.WithSimulation())).Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})
	if list, err := nodes.List(context.Background(), metav1.ListOptions{}); err != nil || len(list.Items) != 3 {
		t.Errorf("the Nodes are %v: %v", list, err)
	}
}

func TestManifestFiles(t *testing.T) {
	const good = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	const goodJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
	for name, c := range map[string]struct{ text, want string }{
		"windows.yaml":  {text: "\ufeff" + strings.ReplaceAll("# Hello\n---\n---\n"+good+"--- # Again\n"+good+"...\n", "\n", "\r\n")},
		"list.json":     {text: `{"apiVersion": "v1", "kind": "List", "items": [` + goodJSON + "]}\n" + goodJSON},
		"syntax.yaml":   {good + "---\nkind: ConfigMap\ndata: a: b\n", "syntax.yaml:6: mapping values"},
		"syntax.json":   {"{\n\"kind\": \"Pod\",\n?}", "syntax.json:3: invalid character"},
		"kindless.yaml": {good + "---\n\n# Why\napiVersion: v1\n", "kindless.yaml:7: the object lacks"},
		"unknown.yaml":  {good + "---\n" + strings.Replace(good, "ConfigMap", "Nope", 1), `unknown.yaml:5: Nope "a": v1 has no such kind`},
		"typo.yaml":     {good + "dta: {}\n", `unknown field "dta"`},
		"utf16.yaml":    {"\xff\xfea\x00", "utf16.yaml:1: the file is not UTF-8"},
		"notes.txt":     {good, "holds no object"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, name), []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := failureOf(keelsontest.WithManifests(dir)); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFailureShowsTheLog(t *testing.T) {
	if got := failureOf(keelsontest.WithControllers("deployment")); !strings.Contains(got, `there is no controller "deployment"`) {
		t.Errorf("got %q", got)
	}
}

func TestPlaneEndsWithAKilledTest(t *testing.T) {
	const variable = "KEELSONTEST_VICTIM"
	if os.Getenv(variable) != "" {
		fmt.Println(keelsontest.Start(t).Host)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	temp := t.TempDir()
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), variable+"=1", "TMPDIR="+temp)
	_, stdinErr := victim.StdinPipe()
	stdout, stdoutErr := victim.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, victim.Start()); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	kubeconfigs, _ := filepath.Glob(filepath.Join(temp, "*", "*", "data", "kubeconfig"))
	_ = victim.Process.Kill()
	_ = victim.Wait()
	if !strings.HasPrefix(line, "https://") || len(kubeconfigs) != 1 {
		t.Fatalf("the victim printed %q, and left %q", line, kubeconfigs)
	}
	data, err := os.Open(filepath.Dir(kubeconfigs[0]))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = data.Close() }()
	// The lock on its directory is the last thing that a plane gives up.
	eventually(t, "the plane ended", func() bool { return syscall.Flock(int(data.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil })
}

// BenchmarkStart times a plane's whole life.
func BenchmarkStart(b *testing.B) {
	for range b.N {
		s := &standIn{}
		keelsontest.Start(s)
		s.end()
	}
}
