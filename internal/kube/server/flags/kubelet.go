package flags

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/proxy"
	"github.com/keelson/keelson/internal/kube/server"
)

func kubelet(t *topic) configure {
	var files configfile.ClientFiles
	t.StringVar(&files.CA, "kubelet-certificate-authority", "", "file of the authorities that sign kubelets' serving certificates; without it they aren't checked")
	t.StringVar(&files.Cert, "kubelet-client-certificate", "", "file of the certificate shown to kubelets; read again when it changes")
	t.StringVar(&files.Key, "kubelet-client-key", "", "file of that certificate's key")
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
		provided := into.KubeletTLS
		into.KubeletPort, into.MaxBytesPerSecond = int32(*port), *rate
		for _, name := range *addressTypes {
			into.AddressTypes = append(into.AddressTypes, corev1.NodeAddressType(name))
		}
		if into.KubeletTLS, err = files.TLS(cfg.Logger); err != nil {
			return fmt.Errorf("--kubelet-client-certificate, --kubelet-client-key or --kubelet-certificate-authority: %w", err)
		}
		into.KubeletTLS = cmp.Or(into.KubeletTLS, &tls.Config{MinVersion: tls.VersionTLS12})
		if provided != nil && files.Cert == "" {
			into.KubeletTLS.GetClientCertificate = provided.GetClientCertificate
		}
		into.KubeletTLS.InsecureSkipVerify = files.CA == ""
		return nil
	}
}
