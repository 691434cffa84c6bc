package main

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/must"
)

func issued(t *testing.T, dir string, args ...string) *rest.Config {
	return must.Get(clientcmd.RESTConfigFromKubeConfig(must.Get(keelson(t, append([]string{"kubeconfig", "--data-dir", dir}, args...)...).Output())))
}

func TestAPlaneIsReadyForNodes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startUp(t, dir, "--enable-bootstrap-token-auth", "--service-cluster-ip-range=10.50.0.0/16", "--external-hostname=plane.example.com:443")
	if got := must.Get(p.Services("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})).Spec.ClusterIP; got != "10.50.0.1" {
		t.Errorf("the kubernetes Service is at %s", got)
	}

	joiner := issued(t, dir, "system:bootstrap:abcdef", "--group", "system:bootstrappers:kubeadm:default-node-token", "--ttl", "1h")
	for _, joiner.ServerName = range []string{"10.50.0.1", "plane.example.com"} {
		maps := must.Get(corev1client.NewForConfig(joiner)).ConfigMaps("kube-system")
		must.Get(maps.Get(t.Context(), "kubeadm-config", metav1.GetOptions{}))
		if got := must.Get(maps.Get(t.Context(), "kubelet-config", metav1.GetOptions{})).Data["kubelet"]; !strings.Contains(got, `clusterDNS: ["10.50.0.10"]`) {
			t.Errorf("kubelets are told: %s", got)
		}
	}
	info := must.Get(must.Get(corev1client.NewForConfig(rest.AnonymousClientConfig(joiner))).ConfigMaps("kube-public").Get(t.Context(), "cluster-info", metav1.GetOptions{}))
	if got := must.Get(clientcmd.Load([]byte(info.Data["kubeconfig"]))).Clusters[""]; got.Server != "https://plane.example.com:443" || string(got.CertificateAuthorityData) != string(joiner.CAData) {
		t.Errorf("cluster-info has %+v", got)
	}

	kubelet := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	kubelet.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: must.Get(cert.NewPoolFromBytes(joiner.CAData))}
	kubelet.StartTLS()
	defer kubelet.Close()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	must.Get(p.Nodes().Create(t.Context(), node, metav1.CreateOptions{}))
	awaitText(t, func() string {
		_, err := p.ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
		return fmt.Sprint(err)
	}, "<nil>")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "c", Image: "x"}}}}
	must.Get(p.Pods("default").Create(t.Context(), pod, metav1.CreateOptions{}))
	if got, err := p.Pods("default").GetLogs("p", &corev1.PodLogOptions{}).DoRaw(t.Context()); string(got) != "kube-apiserver-kubelet-client" {
		t.Errorf("the kubelet saw %q, and the error is %v", got, err)
	}
}

func TestUpsHelpStartsWithItsOwnFlags(t *testing.T) {
	own, rest, _ := strings.Cut(helpOf("keelson", "up"), "\nCopies and tests:\n")
	if !strings.Contains(own, "--data-dir") || strings.Count(own, "\n") > 25 || !strings.Contains(rest, "\nKubelets:\n      --kubelet-") {
		t.Errorf("the help starts with:\n%s", own)
	}
}
