package flags

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"

	"github.com/keelson/keelson/internal/kube/proxy"
	"github.com/keelson/keelson/internal/kube/server"
)

func kubelet(t *topic) configure {
	var files transport.TLSConfig
	t.StringVar(&files.CAFile, "kubelet-certificate-authority", "", "file of the authorities that sign kubelets' serving certificates; without it they aren't checked")
	t.StringVar(&files.CertFile, "kubelet-client-certificate", "", "file of the certificate shown to kubelets; read again when it changes")
	t.StringVar(&files.KeyFile, "kubelet-client-key", "", "file of that certificate's key")
	var defaults []string
	for _, name := range proxy.DefaultAddressTypes() {
		defaults = append(defaults, string(name))
	}
	addressTypes := t.StringSlice("kubelet-preferred-address-types", defaults, "which of a Node's addresses lead to its kubelet, the best first")
	port := t.Uint16("kubelet-port", 10250, "the kubelet's port on a Node that reports none")
	rate := t.Int64("max-connection-bytes-per-sec", 0, "the most that exec, attach, port-forward or an upgraded proxy carries each way; 0 is no limit")
	t.ignore("kube-apiserver doesn't use it either", duration, "kubelet-timeout")
	t.ignore("kube-apiserver doesn't use it either", number, "kubelet-read-only-port")

	return func(_ context.Context, cfg *server.Config) (err error) {
		into := &cfg.Builtin.Proxy
		into.KubeletPort, into.MaxBytesPerSecond = int32(*port), *rate
		for _, name := range *addressTypes {
			into.AddressTypes = append(into.AddressTypes, corev1.NodeAddressType(name))
		}
		files.Insecure = files.CAFile == ""
		if into.KubeletTLS, err = clientTLS(files); err != nil {
			return fmt.Errorf("--kubelet-client-certificate, --kubelet-client-key or --kubelet-certificate-authority: %w", err)
		}
		return nil
	}
}

// clientTLS reads the files now, so that a mistake stops the start, and the certificate again for later connections.
func clientTLS(files transport.TLSConfig) (*tls.Config, error) {
	if (files.CertFile == "") != (files.KeyFile == "") {
		return nil, errors.New("give both the certificate and its key, or neither")
	}
	config, err := transport.TLSConfigFor(&transport.Config{TLS: files})
	if err == nil && files.CertFile != "" {
		_, err = tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	}
	return config, err
}
