package daemon

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/must"
)

var updateManual = flag.Bool("update-manual", false, "write docs/store-flags.md from the table of settings")

// words parts a line into variables and arguments.
func words(line string) (args, environ []string) {
	for _, word := range strings.Fields(line) {
		if strings.HasPrefix(word, "ETCD_") {
			environ = append(environ, word)
		} else {
			args = append(args, word)
		}
	}
	return args, environ
}

func TestBadSettingsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--no-such-flag":                           "no-such-flag",
		"--force-new-cluster false":                `"false" is not a valid flag`,
		"--name a ETCD_NAME=b":                     "ETCD_NAME conflicts with --name",
		"ETCD_MAX_TXN_OPS=many":                    "--max-txn-ops",
		"--snapshot-count=often":                   "--snapshot-count",
		"--enable-v2":                              "--enable-v2: it is refused",
		"--discovery-token=t":                      "--discovery-token: it is refused",
		"--feature-gates=Nonsense=true":            "Nonsense",
		"--election-timeout=400":                   "--election-timeout",
		"--heartbeat-interval=0":                   "--heartbeat-interval",
		"--initial-cluster-state=old":              "existing, new",
		"--listen-client-urls=http://127.0.0.1:1":  "--advertise-client-urls",
		"--listen-peer-urls=http://example.test:1": "--listen-peer-urls",
		"--listen-peer-urls=127.0.0.1:1":           "--listen-peer-urls",
		"--listen-peer-urls=https://127.0.0.1:1":   "--peer-cert-file",
		"--peer-auto-tls --peer-client-cert-auth --listen-peer-urls=https://127.0.0.1:1": "--peer-auto-tls",
		"--log-level=loud":               "one of debug, error, fatal, info, panic, warn",
		"--cert-file=c":                  "--key-file",
		"--client-crl-file=c":            "--trusted-ca-file",
		"--cipher-suites=ROT13":          "--cipher-suites",
		"--auto-compaction-retention=-1": "--auto-compaction-retention",
		"--config-file=missing":          "--config-file",

		"--listen-client-http-urls=http://localhost:2379":                "--listen-client-http-urls",
		"--tls-min-version=TLS1.3 --tls-max-version=TLS1.2":              "--tls-min-version",
		"--max-learners=2 --experimental-max-learners=3":                 "--experimental-max-learners",
		"--discovery-srv=a.test --initial-cluster=a=http://localhost:1":  "--discovery-srv",
		"--auto-compaction-mode=revision --auto-compaction-retention=1h": "--auto-compaction-retention",
	} {
		if _, err := parse(words(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", line, err, want)
		}
	}
}

func TestFoundersMustIncludeThisMember(t *testing.T) {
	for line, want := range map[string]string{
		"--initial-cluster=other=http://localhost:2380": "--name",
		"--initial-cluster=default=http://localhost:1":  "--initial-advertise-peer-urls",
	} {
		if _, err := must.Get(parse(words(line))).founders(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", line, err, want)
		}
	}
}

func TestKubeadmFlags(t *testing.T) {
	const common = `--advertise-client-urls=https://10.0.0.1:2379 --cert-file=s.crt --client-cert-auth=true --data-dir=/var/lib/etcd
		--initial-advertise-peer-urls=https://10.0.0.1:2380 --initial-cluster=n=https://10.0.0.1:2380 --key-file=s.key
		--listen-client-urls=https://127.0.0.1:2379,https://10.0.0.1:2379 --listen-metrics-urls=http://127.0.0.1:2381
		--listen-peer-urls=https://10.0.0.1:2380 --name=n --peer-cert-file=p.crt --peer-client-cert-auth=true --peer-key-file=p.key
		--peer-trusted-ca-file=ca.crt --snapshot-count=10000 --trusted-ca-file=ca.crt `
	for _, rest := range []string{
		"--feature-gates=InitialCorruptCheck=true --watch-progress-notify-interval=5s",
		"--experimental-initial-corrupt-check=true --experimental-watch-progress-notify-interval=5s --tls-min-version=TLS1.3",
		"-experimental-initial-corrupt-check ETCD_WATCH_PROGRESS_NOTIFY_INTERVAL=5s ETCD_AUTO_TLS= --enable-v2=false",
	} {
		c := must.Get(parse(words(common + rest)))
		if !c.checkHashesFirst || c.api.ProgressInterval != 5*time.Second || len(must.Get(c.founders())["n"]) != 1 || !c.peerTLS.matchAddress {
			t.Errorf("%s gave %+v", rest, c)
		}
		if len(c.notices) != 1 || c.notices[0].setting != "snapshot-count" {
			t.Errorf("%s: want a notice for snapshot-count alone, got %v", rest, c.notices)
		}
	}
}

func TestConfigFile(t *testing.T) {
	const clean = `# A comment.
name: 007
data-dir:
proxy: 'off'
listen-client-urls: http://127.0.0.1:1,http://127.0.0.1:2
quota-backend-bytes: 1
quota-backend-bytes: 8.589934592e+09
grpc-keepalive-timeout: 3000000000
log-level: WARN
auto-compaction-retention: "2"
log-outputs: [stdout, stderr]
peer-transport-security:
  cert-file:
  client-cert-auth: yes
  allowed-cn: [a, b]
colour: blue
`
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "etcd.yml")
		must.Do(os.WriteFile(path, []byte(content), 0o600))
		c := must.Get(parse([]string{"--name=unused"}, []string{"ETCD_CONFIG_FILE=" + path}))
		got := fmt.Sprintln(c.member.Dir, len(c.listenClient), c.member.QuotaBytes, c.keepalive.Timeout, c.member.KeepHistoryFor, c.log.outputs, c.peerTLS.demandCert, c.peerTLS.names)
		if want := "007.etcd 2 8589934592 3s 2h0m0s [stdout stderr] true [a b]\n"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, name := range []string{"name", "colour"} {
			if !slices.ContainsFunc(c.notices, func(n notice) bool { return n.setting == name }) {
				t.Errorf("no notice for %s in %v", name, c.notices)
			}
		}
	}
}

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/store-flags.md"
	var b strings.Builder
	b.WriteString("# The flags of `keelson store`\n\n" +
		"Keelson takes the command line of etcd 3.5 to 3.7, and this page says what becomes of each flag.\n" +
		"Each can also be given as a variable, such as `ETCD_DATA_DIR`, or as a key in `--config-file`.\n\n" +
		"A flag that has no effect is accepted, and the log says so at the start. So it does for a flag that needs another, as a certificate needs a URL with TLS.\n" +
		"A flag that is refused stops the start, unless its value is empty, `false` or `off`.\n\n" +
		"<!-- Made by: go test ./internal/etcdapi/daemon -run Manual -update-manual -->\n")
	table := settings(new(config))
	for i, s := range table {
		if i == 0 || s.fate != table[i-1].fate {
			fmt.Fprintf(&b, "\n## %s\n\n| Flag | In Keelson |\n|---|---|\n", fateTitles[s.fate])
		}
		fmt.Fprintf(&b, "| `--%s`", s.name)
		if s.formerly != "" {
			fmt.Fprintf(&b, ", `--%s`", s.formerly)
		}
		fmt.Fprintf(&b, " | %s", strings.ToUpper(s.about[:1])+s.about[1:])
		if s.initial != "" {
			fmt.Fprintf(&b, ". Default `%s`", s.initial)
		}
		b.WriteString(" |\n")
	}
	if *updateManual {
		must.Do(os.WriteFile(path, []byte(b.String()), 0o644))
	}
	if string(must.Get(os.ReadFile(path))) != b.String() {
		t.Errorf("%s is out of date: run this test with -update-manual", path)
	}
}

func TestSettingsThatEtcdDroppedAreIgnoredUnlessTheyAreFlags(t *testing.T) {
	for name, findsPeers := range map[string]bool{"enable-v2": false, "experimental-enable-v2v3": false, "discovery": true, "proxy": true} {
		path := filepath.Join(t.TempDir(), "etcd.yml")
		must.Do(os.WriteFile(path, []byte(name+": true\n"), 0o600))
		for _, line := range []string{"--config-file=" + path, "ETCD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "=true"} {
			c := must.Get(parse(words(line)))
			if len(c.notices) != 1 || c.notices[0].setting != name {
				t.Errorf("%s: the notices are %v", line, c.notices)
			}
			if refusesFirstStart := c.member.Founders != nil && failure(c.member.Founders()) != nil; refusesFirstStart != findsPeers {
				t.Errorf("%s: a first start is refused: %v", line, refusesFirstStart)
			}
		}
		if _, err := parse(words("--" + name + "=true")); err == nil {
			t.Errorf("--%s was accepted", name)
		}
	}
}
