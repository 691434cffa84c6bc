//go:build rig

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

// The machines of rig bare.
var controlMachines, workers = []string{"1", "2", "3"}, []string{"4", "5"}

// A site follows the manual on bare machines, as its operator would.
type site struct{ *rig }

func addressOf(node string) string { return "10.200.0.1" + node }

// home is the folder in which a machine's commands run.
func (s site) home(node string, file ...string) string {
	dir := filepath.Join(s.dir, "n"+node, "home")
	must.Do(os.MkdirAll(dir, 0o700))
	return filepath.Join(dir, filepath.Join(file...))
}

func (s site) copy(file, from, to string) {
	must.Do(os.WriteFile(s.home(to, file), must.Get(os.ReadFile(s.home(from, file))), 0o600))
}

// A reader waits for a server before the next command. The script instead tries that command until it works.
const preamble = `set -o pipefail
again() { [ $SECONDS -lt 300 ] && sleep 1 || exit 1; }
systemctl() { [ "$*" = "restart kubelet" ] && kill "$(cat /run/kubelet.pid)"; }
export KUBECONFIG=$PWD/.keelson/kubeconfig
`

// A command goes on over the lines that are indented.
var shellCommand = regexp.MustCompile(`(?m)^\S.*(?:\n .*)*`)

// do runs commands on a machine. Those in the background get a log, and a file with their process's ID.
func (s site) do(node, commands string, variables ...string) string {
	s.Helper()
	script := fmt.Sprintf("cd %s; PATH=%s:$PATH; ADDRESS=%s\n%s\n%s", s.home(node), filepath.Dir(harness.Keelson(s)), addressOf(node), strings.Join(variables, "\n"), preamble)
	for _, command := range shellCommand.FindAllString(commands, -1) {
		if daemon, background := strings.CutSuffix(command, "&"); background {
			script += fmt.Sprintf("%s </dev/null &>>%s/log/n%s-%s.log &\necho $! >%[4]s.pid\n", daemon, s.dir, node, strings.Fields(daemon)[0])
		} else {
			script += "until " + command + "\ndo again; done\n"
		}
	}
	return s.run("node", node, "bash", "-c", script)
}

// follow runs the commands under a heading of a page, given as "page.md#Heading".
func (s site) follow(node, section string, variables ...string) string {
	s.Helper()
	page, heading, _ := strings.Cut(section, "#")
	return s.do(node, harness.Shown(s, page, heading), variables...)
}

// stop signals programs that do has started, and waits for their end. It fails if one has ended before.
func (s site) stop(node, signal string, programs ...string) {
	s.Helper()
	s.shell(node, fmt.Sprintf(`cd %s; pids=$(for p in %s; do cat $p.pid; done); kill -%s $pids
for pid in $pids; do while kill -0 $pid 2>/dev/null; do sleep 0.05; done; done`, s.home(node), strings.Join(programs, " "), signal))
}

// connect takes up the first machine's kubeconfig as it is now. Each request of the client makes a new connection, to any machine that takes it.
func (s site) connect() {
	text := must.Get(os.ReadFile(s.home("1", ".keelson", "kubeconfig")))
	must.Do(os.WriteFile(filepath.Join(s.dir, "kubeconfig"), text, 0o600))
	config := must.Get(clientcmd.RESTConfigFromKubeConfig(text))
	config.Host, config.QPS, config.WarningHandler = "https://plane.example.com:6443", -1, rest.NoWarnings{}
	secure := must.Get(rest.TLSConfigFor(config))
	config.TLSClientConfig = rest.TLSClientConfig{}
	config.Transport = &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true, DialContext: s.dialAny}
	s.client = must.Get(kubernetes.NewForConfig(config))
}

func (s site) dialAny(ctx context.Context, network, _ string) (conn net.Conn, err error) {
	for _, i := range rand.Perm(len(controlMachines)) {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		conn, err = s.dial(attempt, network, addressOf(controlMachines[i])+":6443")
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// checkWorks needs every part of the cluster: a new Deployment is reached by its Service's name, and gives its logs.
func (s site) checkWorks(name string) {
	s.Helper()
	commands := regexp.MustCompile(`\bweb\b`).ReplaceAllString(harness.Shown(s, "cluster.md", "Run a Deployment"), name)
	out := s.do("1", commands)
	s.wantText(out, "started\n")
	s.wantText(out, "hello from "+name+"-")
	s.do("1", "kubectl delete deployment,service "+name)
}
