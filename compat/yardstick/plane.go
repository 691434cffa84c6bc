//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const namespace = "yardstick"

// A plane is a control plane: either one all-in-one process, or an API server
// and its store.
type plane struct {
	*run
	addr, pkiDir, dataDir string
	backend               *cluster
	tls                   *tls.Config
	conns                 []*http.Client
	readyIn               time.Duration // from the first exec to /readyz 200
}

// startPlane starts a plane on an empty directory.
func (r *run) startPlane() (*plane, error) {
	if (strings.TrimSpace(r.up) == "") == (strings.TrimSpace(r.apiserver) == "") {
		return nil, errors.New("give either -up, or -apiserver and -store")
	}
	dir, err := os.MkdirTemp(r.dir, "plane-")
	if err != nil {
		return nil, err
	}
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	p := &plane{run: r, addr: addrs[0], pkiDir: dir, dataDir: filepath.Join(dir, "data")}
	if err := errors.Join(os.Mkdir(p.dataDir, 0o700), writePKI(p.pkiDir)); err != nil {
		return nil, err
	}
	return p, p.boot(nil)
}

// boot starts the plane, with wrapper around the process that owns the disk,
// and waits until it is ready.
func (p *plane) boot(wrapper []string) (err error) {
	began := time.Now()
	if p.up != "" {
		_, err = p.spawn(wrapper, p.up, "--data-dir", p.dataDir, "--listen", p.addr)
	} else {
		err = p.bootPair(wrapper)
	}
	if err != nil {
		return err
	}
	if err := p.await("the admin's credentials", p.connect); err != nil {
		return err
	}
	err = p.await("/readyz", func() error { return p.do(nil, request{method: "GET", path: "/readyz", accept: "*/*"}, nil) })
	p.readyIn = time.Since(began)
	return err
}

// bootPair starts the API server once the store is healthy; sooner, it would
// lose a second to gRPC's reconnection backoff.
func (p *plane) bootPair(wrapper []string) (err error) {
	if p.backend == nil {
		p.backend, err = p.startStore(p.dataDir, 1)
	} else {
		err = p.backend.bootAll(wrapper)
	}
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(p.addr)
	_, err = p.spawn(nil, p.apiserver,
		"--etcd-servers="+p.backend.nodes[0].clientURL,
		"--bind-address="+host,
		"--advertise-address="+host,
		"--secure-port="+port,
		"--endpoint-reconciler-type=none", // the others refuse a loopback address
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC",
		"--client-ca-file="+p.pki("ca.crt"),
		"--tls-cert-file="+p.pki("server.crt"),
		"--tls-private-key-file="+p.pki("server.key"),
		"--service-account-issuer=https://"+p.addr,
		"--service-account-key-file="+p.pki("sa.key"),
		"--service-account-signing-key-file="+p.pki("sa.key"))
	return err
}

func (p *plane) pki(file string) string { return filepath.Join(p.pkiDir, file) }

// connect loads the admin's credentials. Only those are taken from a
// kubeconfig: requests always go to the address that we chose.
func (p *plane) connect() (err error) {
	config := &rest.Config{TLSClientConfig: rest.TLSClientConfig{
		CAFile: p.pki("ca.crt"), CertFile: p.pki("admin.crt"), KeyFile: p.pki("admin.key"),
	}}
	if p.up != "" {
		if config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(p.dataDir, "kubeconfig")); err != nil {
			return err
		}
	}
	if p.tls, err = rest.TLSConfigFor(&rest.Config{TLSClientConfig: config.TLSClientConfig}); err != nil {
		return err
	}
	if p.tls == nil || p.tls.GetClientCertificate == nil {
		return errors.New("the kubeconfig has no client certificate")
	}
	p.conns = nil
	for range connections {
		p.conns = append(p.conns, newConn(p.tls.Clone()))
	}
	return nil
}

// prepare opens the connections and creates the namespace and its default
// ServiceAccount, without which admission refuses Pods.
func (p *plane) prepare() error {
	if err := p.warm(); err != nil {
		return err
	}
	err := p.do(nil, create("/api/v1/namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}), nil)
	if err != nil {
		return err
	}
	err = p.do(nil, create(corePath+"/serviceaccounts", &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}), nil)
	if statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

func (p *plane) warm() error {
	_, err := load{clients: connections, ops: connections}.drive(func(op *call) error {
		return p.do(op, request{method: "GET", path: "/version", accept: mimeJSON}, nil)
	})
	return err
}
