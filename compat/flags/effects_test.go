package flags

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// A subject is a running server that is looked at.
type subject struct {
	*harness.Plane
	site
	t *testing.T
}

// send makes the request "METHOD PATH [BODY]", and returns the answer's status, headers and body as one text.
func (s subject) send(config *rest.Config, request string, headers ...string) string {
	parts := append(strings.SplitN(request, " ", 3), "")
	req := harness.Must(http.NewRequest(parts[0], config.Host+parts[1], strings.NewReader(parts[2])))(s.t)
	req.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(headers, 2) {
		req.Header.Set(header[0], header[1])
	}
	answer := harness.Must(harness.Must(rest.HTTPClientFor(config))(s.t).Do(req))(s.t)
	defer func() { _ = answer.Body.Close() }()
	return fmt.Sprintln(answer.Proto, answer.StatusCode, answer.Header) + string(harness.Must(io.ReadAll(answer.Body))(s.t))
}

// An effect is some flags, and where they show.
type effect struct {
	flags string
	look  func(subject) string
}

// shows looks for a pattern in the answer to the administrator's request.
func shows(pattern, request string, headers ...string) func(subject) string {
	return func(s subject) string {
		return regexp.MustCompile(pattern).FindString(s.send(s.Config, request, headers...))
	}
}

func showsToStranger(pattern, request string, headers ...string) func(subject) string {
	return func(s subject) string {
		return regexp.MustCompile(pattern).FindString(s.send(rest.AnonymousClientConfig(s.Config), request, headers...))
	}
}

// handshake returns whom the server claims to be, if a client with that configuration can connect.
func handshake(address string, config *tls.Config) string {
	config = config.Clone()
	config.InsecureSkipVerify = true
	conn, err := tls.Dial("tcp", strings.TrimPrefix(address, "https://"), config)
	if err != nil {
		return "no handshake"
	}
	defer func() { _ = conn.Close() }()
	return fmt.Sprint(conn.ConnectionState().PeerCertificates[0].DNSNames)
}

func greets(config *tls.Config) func(subject) string {
	return func(s subject) string { return handshake(s.Config.Host, config) }
}

func etcdctl(t *testing.T, store string, args ...string) string {
	out, _ := exec.Command(harness.Reference(t, "etcdctl"), append([]string{"--endpoints", store}, args...)...).CombinedOutput() // A refusal is an answer too.
	return string(out)
}

// stored looks for a pattern in all that the store holds, after a request.
func stored(pattern, request string) func(subject) string {
	return func(s subject) string {
		s.send(s.Config, request)
		return regexp.MustCompile(pattern).FindString(etcdctl(s.t, s.store, "get", "--prefix", "/"))
	}
}

const (
	status   = `^\S+ \d+`
	inHome   = "/api/v1/namespaces/default/"
	dryPod   = "POST " + inHome + `pods?dryRun=All {"metadata":{"name":"a"},"spec":{"containers":[{"name":"a","image":"a:1"}]}}`
	newToken = "POST " + inHome + `serviceaccounts/default/token {"spec":{"expirationSeconds":86400}}`
	whoAmI   = `POST /apis/authentication.k8s.io/v1/selfsubjectreviews {"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`
)

// apiServerEffects leaves out the flags of authentication, authorization and admission that compat/access has recorded from the reference.
var apiServerEffects = []effect{
	{"--allow-privileged=false", shows(status, strings.Replace(dryPod, `"a:1"`, `"a:1","securityContext":{"privileged":true}`, 1))},
	{"--anonymous-auth=false", showsToStranger(status, "GET /version")},
	{"--api-audiences=a,b", shows(`"audiences":\[.*?\]`, newToken)},
	{"--audit-policy-file=$DIR/audit --audit-log-path=$DIR/log --audit-log-format=legacy", func(s subject) string {
		s.send(s.Config, "GET "+inHome+"configmaps/none")
		log, _ := os.ReadFile(s.dir + "/log") // There may be none.
		return regexp.MustCompile(`stage=.*? user="\S+"`).FindString(string(log))
	}},
	{`--cors-allowed-origins=//a\.test$END`, shows(`Access-Control-Allow-Origin:\S+`, "GET /version", "Origin", "https://a.test")},
	{"--default-not-ready-toleration-seconds=7", shows(`not-ready".*?\d+`, dryPod)},
	{"--default-unreachable-toleration-seconds=8", shows(`unreachable".*?\d+`, dryPod)},
	{"--disable-admission-plugins=Priority", shows(`"priority":\d+`, dryPod)},
	{"--disable-http2-serving=true", shows(`^\S+`, "GET /version")},
	{"--enable-admission-plugins=AlwaysPullImages", shows(`"imagePullPolicy":"\w+"`, dryPod)},
	{"--enable-priority-and-fairness=false", shows(`X-Kubernetes-Pf-Flowschema-Uid`, "GET /api")},
	{"--encryption-provider-config=$DIR/encryption", stored(`k8s:enc:\w+:v1:\w+`, "POST "+inHome+`secrets {"metadata":{"name":"a"}}`)},
	{"--etcd-prefix=/other", stored(`/\w+/namespaces/default`, "GET /version")},
	{"--event-ttl=100m", func(s subject) string {
		s.send(s.Config, "POST "+inHome+`events {"metadata":{"name":"a"},"involvedObject":{"namespace":"default"}}`)
		var found struct {
			Kvs []struct {
				Key   []byte
				Lease int64
			}
		}
		harness.Check(s.t, json.Unmarshal([]byte(etcdctl(s.t, s.store, "get", "--prefix", "/", "-w", "json")), &found))
		for _, kv := range found.Kvs {
			if strings.HasSuffix(string(kv.Key), "/events/default/a") {
				return regexp.MustCompile(`TTL\(\d+s`).FindString(etcdctl(s.t, s.store, "lease", "timetolive", fmt.Sprintf("%x", kv.Lease)))
			}
		}
		return ""
	}},
	{"--external-hostname=api.test:1", shows(`api.test:1`, "GET /api")},
	{"--kubernetes-service-node-port=20001 --service-node-port-range=20000-20009", shows(`"nodePort":\d+`, "GET "+inHome+"services/kubernetes")},
	{"--profiling=false", shows(status, "GET /debug/pprof/")},
	{"--requestheader-client-ca-file=$KEYS/ca.crt --requestheader-allowed-names=front --requestheader-username-headers=X-Who", func(s subject) string {
		return strings.Join(regexp.MustCompile(`"requestheader-(allowed-names|username-headers)":".*?\]"`).FindAllString(
			s.send(s.Config, "GET /api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"), -1), " ")
	}},
	{"--runtime-config=batch/v1=false", shows(status, "GET /apis/batch/v1/jobs")},
	{"--service-account-jwks-uri=https://keys.test", shows(`https://keys.test`, "GET /.well-known/openid-configuration")},
	{"--service-account-max-token-expiration=2h", shows(`"expirationSeconds":\d+`, newToken)},
	{"--service-cluster-ip-range=10.7.0.0/16", shows(`"clusterIP":"[\d.]+"`, "GET "+inHome+"services/kubernetes")},
	{"--strict-transport-security-directives=max-age=1,preload", shows(`Strict-Transport-Security:\[.*?\]`, "GET /version")},
	{"--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
		greets(&tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}})},
	{"--tls-curve-preferences=23", greets(&tls.Config{CurvePreferences: []tls.CurveID{tls.CurveP384}})},
	{"--tls-min-version=VersionTLS11 --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", greets(&tls.Config{MinVersion: tls.VersionTLS11, MaxVersion: tls.VersionTLS11})},
	{"--tls-sni-cert-key=$KEYS/own.crt,$KEYS/own.key:named.test", greets(&tls.Config{ServerName: "named.test"})},
	{"--token-auth-file=$DIR/tokens", showsToStranger(`"username":"\w+"`, whoAmI, "Authorization", "Bearer secret")},
}

// emptyValues are the flags that both servers take with an empty value, less those that a plane needs.
func emptyValues(t *testing.T) (flags []string) {
	needed := []string{"advertise-address", "bind-address", "client-ca-file", "authorization-mode", "admission-control", "endpoint-reconciler-type", "etcd-prefix", "version"}
	for _, c := range readCases(t, apiServerCases, nil) {
		if c.isEmptyValue() && c.special == "" && c.verdicts[1] == starts && !slices.Contains(needed, c.subject()) {
			flags = append(flags, c.args...)
		}
	}
	return flags
}

func startSubject(t *testing.T, command []string, flags []string) subject {
	store := harness.StartEtcd(t, "--unsafe-no-fsync").URL
	files := writeFiles(t, t.TempDir(), store)
	plane := harness.StartAPIServer(t, command, store, append(files.expand(flags), "--authorization-mode=Node,RBAC")...)
	s := subject{plane, files, t}
	s.send(s.Config, "POST "+inHome+`serviceaccounts {"metadata":{"name":"default"}}`)
	return s
}

// Each server runs twice: with every empty value that it takes, and with all the effects' flags.
func TestFlagsHaveTheReferencesEffects(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	var changed []string
	for _, e := range apiServerEffects {
		changed = append(changed, strings.Fields(strings.ReplaceAll(e.flags, "$KEYS", writeKeys(t)))...)
	}
	seen := map[string][]string{}
	for name, flags := range map[string][]string{"empty": emptyValues(t), "changed": changed} {
		reference := startSubject(t, []string{harness.Reference(t, "kube-apiserver")}, flags)
		keelson := startSubject(t, []string{harness.Keelson(t), "apiserver"}, flags)
		for _, e := range apiServerEffects {
			want, got := e.look(reference), e.look(keelson)
			if seen[e.flags] = append(seen[e.flags], want); got != want {
				t.Errorf("%s, %s: got %q, want %q", e.flags, name, got, want)
			}
		}
		reference.Kill()
	}
	for flags, both := range seen {
		if both[0] == both[1] {
			t.Errorf("%s: the reference shows %q either way", flags, both[0])
		}
	}
}

func TestEachLevelsFlagsHaveRowsAndTheSameDefaults(t *testing.T) {
	manual := readManual(t, "apiserver-flags.md")
	harness.AtLiveLevels(t, func(t *testing.T) {
		checkHelp(t, harness.Reference(t, "kube-apiserver"), manual)
		if harness.Level() < 36 { // /flagz, which has the deprecated flags too, is still alpha.
			return
		}
		flags := []string{"--audit-policy-file=$DIR/audit", "--audit-log-path=-"}
		want := startSubject(t, []string{harness.Reference(t, "kube-apiserver")}, flags).flagz()
		keelson := startSubject(t, []string{harness.Keelson(t), "apiserver"}, flags)
		got, given := keelson.flagz(), keelson.Args()
		for _, name := range slices.Sorted(maps.Keys(want)) {
			said, found := manual[name]
			switch {
			case name == "help", slices.ContainsFunc(given, func(arg string) bool { return nameOf(arg) == name }):
			case !found:
				t.Errorf("--%s has no row", name)
			case said == honoured && got[name] != want[name] && !slices.Contains(shownOtherwise, name):
				t.Errorf("the default of --%s is %q, not %q", name, got[name], want[name])
			}
		}
	})
}

// shownOtherwise have an empty default in Keelson: the server's own address, and a format that depends on where the log goes.
var shownOtherwise = []string{"external-hostname", "logging-format"}

func (s subject) flagz() map[string]string {
	values := map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)^([a-z0-9-]+)(?:: ?|=| )(.*)$`).FindAllStringSubmatch(s.Kubectl("get", "--raw", "/flagz"), -1) {
		values[line[1]] = strings.Trim(line[2], "[]")
	}
	if len(values) < 100 {
		s.t.Fatalf("/flagz has only %v", values)
	}
	delete(values, "apiserver") // It is the title.
	return values
}
