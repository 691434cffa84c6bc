package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/pki"
)

const egressHead = "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration\negressSelections:\n- name: cluster\n  connection: "

// distributionFiles are what the command lines name, besides keys. No proxy is running, as when a node has just booted.
var distributionFiles = map[string]string{
	"konnectivity.yaml": egressHead + "{proxyProtocol: GRPC, transport: {uds: {udsName: $DIR/konnectivity.sock}}}",
	"connect.yaml": egressHead + `{proxyProtocol: HTTPConnect, transport: {tcp: {url: "https://127.0.0.1:$PORT",
    tlsConfig: {caBundle: $DIR/ca.crt, clientCert: $DIR/client.crt, clientKey: $DIR/client.key}}}}`,
	"audit.yaml": "{apiVersion: audit.k8s.io/v1, kind: Policy, metadata: {creationTimestamp: null}, rules: [{level: Metadata}]}",
	"encryption.yaml": `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: c2VjcmV0IGlzIHNlY3VyZQ==}]}}, {identity: {}}]}]`,
	"admission.yaml": `{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{name: PodSecurity, path: "", configuration: {
  apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: baseline}, exemptions: {namespaces: [kube-system]}}}]}`,
}

// All distributions pass these, though with their own addresses, and with TLS to the store.
const everyDistribution = `--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=$PORT --etcd-servers=$STORE
--tls-cert-file=$DIR/server.crt --tls-private-key-file=$DIR/server.key --client-ca-file=$DIR/ca.crt
--service-account-issuer=https://kubernetes.default.svc.cluster.local --service-account-key-file=$DIR/server.crt --service-account-signing-key-file=$DIR/server.key `

func TestDistributionsCommandLines(t *testing.T) {
	t.Parallel()
	authority := must.Get(pki.NewAuthority(must.Get(pki.NewKey())))
	serving, admin := must.Get(authority.IssueServer("127.0.0.1")), must.Get(authority.IssueClient("admin", "system:masters"))
	for _, file := range must.Get(filepath.Glob("testdata/distributions/*.flags")) {
		name := strings.TrimSuffix(filepath.Base(file), ".flags")
		t.Run(name, func(t *testing.T) {
			_, urls := startMembers(t, []string{"one"})
			dir, address := t.TempDir(), must.FreeAddresses(t, 1)[0]
			_, port, _ := net.SplitHostPort(address)
			expand := strings.NewReplacer("$DIR", dir, "$PORT", port, "$STORE", urls[0]).Replace
			for name, content := range map[string][]byte{
				"ca.crt": authority.CertPEM(), "server.crt": serving.Cert, "server.key": serving.Key, "client.crt": admin.Cert, "client.key": admin.Key,
			} {
				must.Do(os.WriteFile(filepath.Join(dir, name), content, 0o600))
			}
			for name, content := range distributionFiles {
				must.Do(os.WriteFile(filepath.Join(dir, name), []byte(expand(content)), 0o600))
			}
			line := everyDistribution + string(must.Get(os.ReadFile(file)))
			if !strings.HasPrefix(name, "kwokctl") { // It has no kubelets and no front proxy.
				line += string(must.Get(os.ReadFile("testdata/distributions/cluster.common")))
			}
			awaitText(t, background(t, strings.Fields("apiserver "+expand(line))...).log, "the API server is ready")
			client := kubernetes.NewForConfigOrDie(&rest.Config{
				Host: "https://" + address, TLSClientConfig: rest.TLSClientConfig{CAData: authority.CertPEM(), CertData: admin.Cert, KeyData: admin.Key},
			})
			if _, err := client.CoreV1().Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
}
