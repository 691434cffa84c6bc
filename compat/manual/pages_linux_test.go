package manual

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A tour is a walk through the manual. A stop is "page.md#Heading", for the shell blocks
// right under that heading, or else a command that the text asks for in words.
var tours = map[string]struct {
	stops []string
	want  []string
}{
	"the first screen": {
		stops: []string{"../README.md#Run it", "monitoring.md#Is it healthy?", "monitoring.md#Metrics", "keelson status | sed s/^/bare:/"},
		want:  []string{"configmap/greeting created", "LAST SYNC", "bare:MEMBER", "apiserver_request_total{"},
	},
	"a plane with flags": {
		stops: []string{"up.md#For other machines", "kubectl --kubeconfig .keelson/kubeconfig --tls-server-name plane.example.com get namespaces"},
		want:  []string{"kube-system"},
	},
	"a plane's backup": {
		stops: []string{
			"../README.md#Run it", "up.md#Backing it up", "kubectl delete configmap greeting", "kill %1; wait", "up.md#Restoring it",
			"kubectl get configmap greeting -o yaml", "keys.md#Kubeconfigs for others", "kubectl --kubeconfig ann.kubeconfig auth whoami",
		},
		want: []string{"text: hello", "developers"},
	},
	"an archive": {
		stops: []string{"archive.md#Keeping an archive", "keelson archive status archive", "archive.md#Undoing a mistake", "archive.md#Restoring a whole store"},
		want:  []string{"+  mode: right", "created configmaps/settings", "every byte read", "Saved the moment"},
	},
	"tests in any language": {
		stops: []string{"run.md#Testing from any language", "run.md#Helm", "run.md#Faults", "run.md#Preparing a plane once"},
		want:  []string{"kube-node-lease", "Phase:          Succeeded", "a test injected this failure", "shop   Active"},
	},
	"envtest": {
		stops: []string{"test-planes.md#envtest"},
		want:  []string{"Kubernetes v1.37"},
	},
	"three members": {
		stops: []string{"store-cluster.md#Three members"},
		want:  []string{"127.0.0.1:32379 is healthy"},
	},
	"a store without Kubernetes": {
		stops: []string{
			"plain-store.md#Compaction", "export ROOT_PASSWORD=one APP_PASSWORD=two", "plain-store.md#Users and roles",
			"etcdctl --user app:two put /app/a 1", "! etcdctl --user app:two put /other 1",
		},
		want: []string{"Authentication Enabled", "permission denied"},
	},
	"a backup": {
		stops: []string{
			"store-cluster.md#One member", "backup.md#Back up", "kill %1; wait", "backup.md#Restore", "etcdctl get greeting",
		},
		want: []string{"TOTAL KEYS", "greeting\nhello"},
	},
	"an API server, and a look into its backup": {
		stops: []string{
			"apiserver.md#Running `keelson apiserver`",
			`export K="kubectl --server=https://127.0.0.1:6443 --certificate-authority=certs/apiserver.crt --token=$(cut -d, -f1 tokens.csv)"`,
			"$K create namespace shop", "$K create deployment web -n shop --image=web:1", "keelson snapshot save nightly.db", "kill %1 %2; wait",
			"open-a-snapshot.md#Looking inside a backup",
		},
		want: []string{"kube-node-lease", "image: web:1"},
	},
	"installing": {
		stops: []string{"install.md#Check it", "install.md#In place of another program"},
		want:  []string{"Kubernetes API 1.34", "etcd Version: 3.7"},
	},
}

// A reader waits for a server's first line before the next command. The script instead tries that command until it works.
const preamble = `set -o pipefail
again() { [ $SECONDS -lt 150 ] && sleep 0.2 || { echo "this failed: $1"; exit 1; }; }
`

// stands puts the binary under test for the one that Go would build in the first terminal, and for a reader's own test suite.
var stands = strings.NewReplacer("go run ./cmd/keelson up", "keelson up &", "go test ./...", `"$KUBEBUILDER_ASSETS/kube-apiserver" --version`)

func TestPages(t *testing.T) {
	tools := t.TempDir()
	harness.Check(t, os.Symlink(harness.Keelson(t), filepath.Join(tools, "keelson")))
	path := strings.Join([]string{tools, filepath.Dir(harness.Reference(t, "kubectl")), os.Getenv("PATH")}, ":")
	for name, tour := range tours {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := preamble
			for _, stop := range tour.stops {
				for _, command := range commandsAt(t, stop) {
					if strings.Contains(command+"\n", "&\n") {
						script += command + "\n"
					} else {
						script += fmt.Sprintf("until %s\ndo again %q; done\n", command, stop)
					}
				}
			}
			cmd := exec.CommandContext(t.Context(), harness.Must(os.Executable())(t))
			cmd.Dir = t.TempDir()
			cmd.Env = []string{"PATH=" + path, "HOME=" + cmd.Dir, scriptVariable + "=" + script}
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
				UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
			}
			out, err := cmd.CombinedOutput()
			for _, want := range tour.want {
				if err != nil || !strings.Contains(string(out), want) {
					t.Fatalf("want %q, got %v and:\n%s", want, err, out[max(0, len(out)-4000):])
				}
			}
		})
	}
}

// A command goes on over the lines that are indented, and to the end of its loop.
var shellCommand = regexp.MustCompile(`(?m)^\S.*(?:\n(?: .*|done))*`)

func commandsAt(t *testing.T, stop string) []string {
	page, heading, isPage := strings.Cut(stop, ".md#")
	if !isPage {
		return []string{stop}
	}
	return shellCommand.FindAllString(stands.Replace(harness.Shown(t, page+".md", heading)), -1)
}

const scriptVariable = "KEELSON_TEST_SCRIPT"

// TestMain is also the first process of a tour's namespaces. It switches loopback on, and becomes the shell.
func TestMain(m *testing.M) {
	script := os.Getenv(scriptVariable)
	if script == "" {
		os.Exit(m.Run())
	}
	socket, errSocket := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	loopback, _ := unix.NewIfreq("lo") // The name is short enough.
	loopback.SetUint16(unix.IFF_UP)
	if err := cmp.Or(errSocket, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)); err != nil {
		panic(err)
	}
	_ = os.Unsetenv(level.Variable) // The harness has set it, and a reader hasn't.
	panic(syscall.Exec("/bin/bash", []string{"bash", "-c", script}, os.Environ()))
}
