package flags

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

const etcdCases = "testdata/etcd.txt"

// writeKeys makes ca.crt, and own.crt and own.key that it has signed.
func writeKeys(t *testing.T) (dir string) {
	dir = t.TempDir()
	authority := harness.Must(pki.OpenAuthority(dir+"/ca.crt", dir+"/ca.key"))(t)
	pair := harness.Must(authority.IssueServer("127.0.0.1", "other.test"))(t)
	harness.Check(t, os.WriteFile(dir+"/own.crt", pair.Cert, 0o600))
	harness.Check(t, os.WriteFile(dir+"/own.key", pair.Key, 0o600))
	return dir
}

func TestEachFlagOfEtcd(t *testing.T) {
	manual, dir := readManual(t, "store-flags.md"), writeKeys(t)
	cases := readCases(t, etcdCases, manual)
	checkRefusals(t, cases, manual)
	checkHelp(t, harness.Reference(t, "etcd"), manual)
	nothing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)
	try := func(t *testing.T, c *testCase, started string, program ...string) outcome {
		free := must.FreeAddresses(t, 3)
		line := strings.Join(c.over([]string{
			"--listen-client-urls=http://$CLIENT", "--advertise-client-urls=http://$CLIENT", "--listen-peer-urls=http://$PEER", "--initial-advertise-peer-urls=http://$PEER",
			"--initial-cluster=default=http://$PEER", "--unsafe-no-fsync",
		}), " ")
		line = strings.NewReplacer("$CLIENT", free[0], "$PEER", free[1], "$FREE", free[2], "$NOTHING", nothing.Listener.Addr().String(), "$DIR", dir).Replace(line)
		return attempt(t, slices.Concat(program, strings.Fields(line)), started)
	}
	record(t, etcdCases, cases, 0, func(t *testing.T, c *testCase) outcome {
		return try(t, c, "notifying init daemon", harness.Reference(t, "etcd"))
	})
	for _, c := range cases {
		t.Run(c.subject(), func(t *testing.T) {
			t.Parallel()
			c.check(t, manual[c.subject()], c.verdicts[0], try(t, c, "ready to serve", harness.Keelson(t), "store"))
		})
	}
}

// storeEffects leaves out the flags of TLS and of founding a cluster, with which compat/apiserver and compat/store start both stores.
var storeEffects = []struct{ flags, request, pattern string }{
	{"--name=other --initial-cluster=other=$PEER", `POST /v3/cluster/member/list {}`, `"name":"\w+"`},
	{"--advertise-client-urls=http://a.test:1", `POST /v3/cluster/member/list {}`, `http://a.test:1`},
	{"--cors=https://a.test:1", "GET /version", `Access-Control-Allow-Origin:\S+`},
	{"--enable-pprof", "GET /debug/pprof/", status},
	{"--max-request-bytes=3000", `POST /v3/kv/put {"key":"AA==","value":"` + strings.Repeat("A", 8000) + `"}`, `request is too large`},
	{"--max-txn-ops=1", `POST /v3/kv/txn {"success":[{"requestRange":{"key":"AA=="}},{"requestRange":{"key":"AA=="}}]}`, `too many operations`},
	{"--metrics=extensive", "GET /metrics", `grpc_server_handling_seconds_bucket`},
	{"--quota-backend-bytes=100000000", "GET /metrics", `\netcd_server_quota_backend_bytes \S+`},
	{"--election-timeout=5000", `POST /v3/lease/grant {"TTL":1}`, `"TTL":"\d+"`},
	{"--max-learners=2", `POST /v3/cluster/member/add {"peerURLs":["$NOTHING"],"isLearner":true}`, `too many learner`},
}

func TestFlagsHaveEtcdsEffects(t *testing.T) {
	var empty, changed []string
	for _, c := range readCases(t, etcdCases, nil) {
		if c.isEmptyValue() && c.special == "" && c.verdicts[0] == starts && !strings.HasSuffix(c.subject(), "-urls") && !slices.Contains([]string{"data-dir", "name", "host-whitelist"}, c.subject()) {
			empty = append(empty, c.args...)
		}
	}
	for _, e := range storeEffects {
		changed = append(changed, strings.Fields(e.flags)...)
	}
	look := func(flags []string, program ...string) (seen []string) {
		free := must.FreeAddresses(t, 4)
		expand := strings.NewReplacer("$PEER", "http://"+free[1], "$NOTHING", "http://"+free[2]).Replace
		line := expand("--listen-peer-urls=$PEER --initial-advertise-peer-urls=$PEER --initial-cluster=default=$PEER " + strings.Join(flags, " "))
		member := harness.Start(t, exec.Command(program[0], slices.Concat(program[1:],
			[]string{"--data-dir", t.TempDir(), "--listen-client-urls=http://" + free[0], "--advertise-client-urls=http://" + free[0]}, strings.Fields(line))...))
		defer member.Kill()
		member.AwaitOutput("ready to serve client requests")
		s, config := subject{t: t}, &rest.Config{Host: "http://" + free[0]}
		s.send(config, `POST /v3/cluster/member/add {"peerURLs":["http://`+free[3]+`"],"isLearner":true}`)
		for _, e := range storeEffects {
			seen = append(seen, regexp.MustCompile(e.pattern).FindString(s.send(config, expand(e.request), "Origin", "https://a.test:1")))
		}
		return seen
	}
	etcd, keelson := []string{harness.Reference(t, "etcd")}, []string{harness.Keelson(t), "store"}
	wantEmpty, wantChanged, gotEmpty, gotChanged := look(empty, etcd...), look(changed, etcd...), look(empty, keelson...), look(changed, keelson...)
	noHost := []string{"--host-whitelist="} // It shuts out every request, so it is tried alone.
	if want, got := look(noHost, etcd...), look(noHost, keelson...); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", noHost, got, want)
	}
	for i, e := range storeEffects {
		if wantEmpty[i] == wantChanged[i] || gotEmpty[i] != wantEmpty[i] || gotChanged[i] != wantChanged[i] {
			t.Errorf("%s: etcd goes from %q to %q, and Keelson from %q to %q", e.flags, wantEmpty[i], wantChanged[i], gotEmpty[i], gotChanged[i])
		}
	}
}
