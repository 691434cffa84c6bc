//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

const (
	base      = "https://127.0.0.1:6443"
	protobuf  = "Accept: application/vnd.kubernetes.protobuf"
	asTable   = "Accept: application/json;as=Table;v=v1;g=meta.k8s.io"
	metaList  = "Accept: application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	metaWatch = "Accept: application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	merge     = "Content-Type: application/merge-patch+json"
	strategic = "Content-Type: application/strategic-merge-patch+json"
	apply     = "Content-Type: application/apply-patch+yaml"
)

var bg = context.Background()

// A plane is `keelson up`, or its stand-in, and an administrator's client.
type plane struct {
	group
	tls     *tls.Config
	clients []*http.Client
	turn    atomic.Int64
}

var launcher []string // What goes before the server's command, such as prlimit.

// up starts a plane. The references get a controller manager only if it is needed.
func up(controllers bool, flags ...string) *plane {
	bin := *keelson
	if *ref {
		if bin = *standIn; !controllers {
			flags = append(flags, "--controllers=none")
		}
	}
	p := &plane{group: group{start("up", append(append(launcher, bin, "up", "--data-dir", dir+"/plane"), flags...)...)}}
	p.ready()
	fetchProfile = func(seconds int) []byte {
		_, b := p.do("GET", fmt.Sprintf("/debug/pprof/profile?seconds=%d", seconds), "")
		return b
	}
	p.settle()
	return p
}

func (p *plane) ready() {
	if !until(2*time.Minute, func() bool {
		if !p.group[0].alive() {
			fatal("FAILED: the server ended:", p.group[0].tail(8))
		}
		if p.tls == nil && !p.connect() {
			return false
		}
		code, _ := p.do("GET", "/readyz", "")
		return code == 200
	}) {
		fatal("FAILED: not ready:", p.group[0].tail(8))
	}
}

func (p *plane) connect() bool {
	config, _ := os.ReadFile(dir + "/plane/kubeconfig")
	part := func(name string) (b []byte) {
		if m := regexp.MustCompile(name + `-data"?: "?([A-Za-z0-9+/=]+)`).FindSubmatch(config); m != nil {
			b, _ = base64.StdEncoding.DecodeString(string(m[1]))
		}
		return b
	}
	cert, err := tls.X509KeyPair(part("client-certificate"), part("client-key"))
	if err != nil {
		return false
	}
	p.tls = &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: x509.NewCertPool()}
	p.tls.RootCAs.AppendCertsFromPEM(part("certificate-authority"))
	for range 4 {
		p.clients = append(p.clients, p.newClient())
	}
	return true
}

func (p *plane) newClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: p.tls.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}}
}

func (p *plane) send(ctx context.Context, c *http.Client, method, path, body string, headers ...string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, method, base+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Set(name, value)
	}
	if c == nil {
		c = p.clients[p.turn.Add(1)%int64(len(p.clients))]
	}
	return c.Do(req)
}

func (p *plane) do(method, path, body string, headers ...string) (int, []byte) {
	resp, err := p.send(bg, nil, method, path, body, headers...)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer func() { _ = resp.Body.Close() }()
	b, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, []byte(err.Error())
	}
	return resp.StatusCode, b
}

func (p *plane) want(method, path, body string, headers ...string) []byte {
	code, b := p.do(method, path, body, headers...)
	if code/100 != 2 {
		fatal("FAILED:", method, clip(path), code, clip(string(b)))
	}
	return b
}

// post asks for protobuf where there is such, as client-go does.
func (p *plane) post(path, body string) { p.want("POST", path, body, protobuf+",application/json") }

// drain reads an answer and returns its size.
func (p *plane) drain(path string, headers ...string) int64 {
	resp := must(p.send(bg, nil, "GET", path, "", headers...))
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != 200 {
		b, _ := io.ReadAll(resp.Body)
		fatal("FAILED:", clip(path), resp.StatusCode, clip(string(b)))
	}
	return must(io.Copy(io.Discard, resp.Body))
}

var continueToken = regexp.MustCompile(`eyJ2IjoibWV0YS5rOHMuaW8vdjEi[A-Za-z0-9_-]+`)

// page lists in pages of 500, as kubectl and informers do, from a token or the start.
func (p *plane) page(path, token string, headers ...string) (pages int) {
	for pages < 10000 {
		b := p.want("GET", path+"limit=500&continue="+token, "", headers...)
		pages++
		if token = string(continueToken.Find(b[:min(len(b), 600)])); token == "" {
			token = string(continueToken.Find(b[max(len(b)-600, 0):]))
		}
		if token == "" {
			break
		}
	}
	return pages
}

type metadata struct {
	Metadata struct {
		Name, UID, ResourceVersion string
		RemainingItemCount         int
	}
	Items []json.RawMessage
}

func meta(b []byte) (m metadata) { ok(json.Unmarshal(b, &m)); return m }
func (p *plane) revision() string {
	return meta(p.want("GET", "/api/v1/namespaces?limit=1", "")).Metadata.ResourceVersion
}
func (p *plane) count(path string) int {
	m := meta(p.want("GET", path+"?limit=1", ""))
	return len(m.Items) + m.Metadata.RemainingItemCount
}

func (p *plane) namespace(name, labels string) string {
	p.post("/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q,"labels":{%s}}}`, name, labels))
	p.do("POST", "/api/v1/namespaces/"+name+"/serviceaccounts", `{"metadata":{"name":"default"}}`)
	return "/api/v1/namespaces/" + name
}

// watch opens a watch, and adds the events that it gets to seen.
func (p *plane) watch(ctx context.Context, path string, seen *atomic.Int64, headers ...string) {
	resp := must(p.send(ctx, nil, "GET", path, "", headers...))
	if resp.StatusCode != 200 {
		fatal("FAILED: watch", resp.StatusCode)
	}
	go func() {
		defer func() { _ = resp.Body.Close() }()
		r := bufio.NewReaderSize(resp.Body, 512)
		for framed := strings.Contains(resp.Header.Get("Content-Type"), "protobuf"); ; seen.Add(1) {
			if framed {
				var h [4]byte
				if _, err := io.ReadFull(r, h[:]); err != nil {
					return
				}
				_, _ = r.Discard(int(h[0])<<24 | int(h[1])<<16 | int(h[2])<<8 | int(h[3]))
				continue
			}
			_, err := r.ReadSlice('\n')
			for err == bufio.ErrBufferFull {
				_, err = r.ReadSlice('\n')
			}
			if err != nil {
				return
			}
		}
	}()
}

// health collects garbage, and gives the live heap and the goroutines.
func (p *plane) health() string {
	p.do("GET", "/debug/pprof/heap?gc=1", "")
	_, heap := p.do("GET", "/debug/pprof/heap?gc=1&debug=1", "")
	_, routines := p.do("GET", "/debug/pprof/goroutine?debug=1", "")
	return describe(p.group, heap, routines)
}

func describe(g group, heap, routines []byte) string {
	var live, count int
	if _, rest, found := strings.Cut(string(heap), "# HeapAlloc = "); found {
		_, _ = fmt.Sscan(rest, &live)
	}
	_, _ = fmt.Sscanf(string(routines), "goroutine profile: total %d", &count)
	return fmt.Sprintf("heap=%d MiB rss=%d MiB goroutines=%d fds=%d disk=%d MiB", live>>20, g.mib("VmRSS"), count, g.fds(), diskMiB(dir))
}

func clip(s string) string { return strings.TrimSpace(s[:min(len(s), 260)]) }

func noise(n int) string {
	b := make([]byte, n)
	rand.Read(b)
	return base64.StdEncoding.EncodeToString(b)[:n]
}

func repeat(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

// pod is an ordinary Pod that passes the restricted standard. more goes into its metadata.
func pod(i int, more string) string {
	container := func(name string) string {
		return `{"name":"` + name + `","image":"registry.test/shop/` + name + `:1.27.3","args":["--listen=:8080"],"env":[` +
			repeat(6, func(j int) string { return fmt.Sprintf(`{"name":"SETTING_%d","value":"value-%d"}`, j, j) }) + `],
"resources":{"requests":{"cpu":"100m","memory":"64Mi"},"limits":{"memory":"128Mi"}},"readinessProbe":{"httpGet":{"path":"/ready","port":8080}},
"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}},"volumeMounts":[{"name":"config","mountPath":"/etc/web"}]}`
	}
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"pod-%06d","labels":{"app":"app-%d","tier":"web"}%s},"spec":{"nodeName":"node-%d",
"securityContext":{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}},"containers":[%s,%s],"volumes":[{"name":"config","configMap":{"name":"web"}}]}}`,
		i, i%100, more, i/30, container("web"), container("proxy"))
}

func configMap(name, value, more string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q%s},"data":{"v":"%s"}}`, name, more, value)
}

// growth does n operations, and measures the first and the last tenth apart.
func (g group) growth(name string, n, c int, do func(i int)) (first, last cost) {
	var took latencies
	first = g.step(name+", first tenth", n/10, func() { each(0, n/10, c, do) })
	g.step(name+", middle", n-n/10*2, func() { each(n/10, n-n/10, c, do) })
	last = g.step(name+", last tenth", n/10, func() { took = each(n-n/10, n, c, do) })
	note("last tenth: %v", took)
	return first, last
}
