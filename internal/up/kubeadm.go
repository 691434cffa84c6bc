package up

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

const (
	// joiners is the group of the tokens that kubeadm token create makes.
	joiners     = "system:bootstrappers:kubeadm:default-node-token"
	clusterInfo = "cluster-info"
	// dnsOffset is the place of the DNS Service's address in the Services' range, by kubeadm's convention.
	dnsOffset = 10

	clusterConfiguration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v%s.0
controlPlaneEndpoint: %q
networking:
  dnsDomain: cluster.local
  serviceSubnet: %q
`
	kubeletConfiguration = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
authorization: {mode: Webhook}
cgroupDriver: systemd
clusterDNS: [%q]
clusterDomain: cluster.local
healthzBindAddress: 127.0.0.1
healthzPort: 10248
rotateCertificates: true
staticPodPath: /etc/kubernetes/manifests
`
)

// prepareJoining creates what kubeadm join reads, and the permissions that it uses. What exists stays as its
// owner has edited it, except for the address and the authorities in cluster-info.
func (p *plane) prepareJoining(ctx context.Context, kubeconfig string, cfg *server.Config) error {
	admin, err := adminConfig(kubeconfig)
	if err != nil {
		return err
	}
	admin.QPS = -1
	core, err := corev1client.NewForConfig(admin)
	if err != nil {
		return err
	}
	rbac, err := rbacv1client.NewForConfig(admin)
	if err != nil {
		return err
	}
	info, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: "https://" + cfg.Advertised, CertificateAuthorityData: p.keys.bundle.Get()}},
	})
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]string{"data": {"kubeconfig": string(info)}})
	if err != nil {
		return err
	}
	errs := []error{allowJoining(ctx, rbac)}
	for _, settings := range joinSettings(cfg.Advertised, cfg.Builtin.ServiceCIDRs) {
		errs = append(errs, ensure(ctx, core.ConfigMaps(settings.Namespace).Create, settings))
	}
	_, err = core.ConfigMaps(metav1.NamespacePublic).Patch(ctx, clusterInfo, types.MergePatchType, patch, metav1.PatchOptions{})
	return errors.Join(append(errs, err)...)
}

func ensure[T any](ctx context.Context, create func(context.Context, T, metav1.CreateOptions) (T, error), object T) error {
	if _, err := create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func joinSettings(advertised string, services []netip.Prefix) []*corev1.ConfigMap {
	dns, ranges := services[0].Addr(), []string{}
	for range dnsOffset {
		dns = dns.Next()
	}
	for _, prefix := range services {
		ranges = append(ranges, prefix.String())
	}
	return []*corev1.ConfigMap{
		{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: clusterInfo}},
		{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
			Data:       map[string]string{"ClusterConfiguration": fmt.Sprintf(clusterConfiguration, level.Served(), advertised, strings.Join(ranges, ","))},
		},
		{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubelet-config"},
			Data:       map[string]string{"kubelet": fmt.Sprintf(kubeletConfiguration, dns)},
		},
	}
}

// allowJoining gives the permissions that kubeadm init gives, under its names.
func allowJoining(ctx context.Context, rbac *rbacv1client.RbacV1Client) error {
	const getNodes, approval = "kubeadm:get-nodes", "system:certificates.k8s.io:certificatesigningrequests:"
	joining, joined := rbacv1.Subject{Kind: rbacv1.GroupKind, Name: joiners}, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: user.NodesGroup}
	get := func(resource string, names ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: names}}
	}
	bind := func(name, role string, subject rbacv1.Subject) error {
		return ensure(ctx, rbac.ClusterRoleBindings().Create, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{subject},
		})
	}
	share := func(name, namespace, configMap string, subjects ...rbacv1.Subject) error {
		meta := metav1.ObjectMeta{Name: name}
		return errors.Join(
			ensure(ctx, rbac.Roles(namespace).Create, &rbacv1.Role{ObjectMeta: meta, Rules: get("configmaps", configMap)}),
			ensure(ctx, rbac.RoleBindings(namespace).Create, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: subjects}),
		)
	}
	return errors.Join(
		ensure(ctx, rbac.ClusterRoles().Create, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: getNodes}, Rules: get("nodes")}),
		bind(getNodes, getNodes, joining),
		bind("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", joining),
		bind("kubeadm:node-autoapprove-bootstrap", approval+"nodeclient", joining),
		bind("kubeadm:node-autoapprove-certificate-rotation", approval+"selfnodeclient", joined),
		share("kubeadm:bootstrap-signer-clusterinfo", metav1.NamespacePublic, clusterInfo, rbacv1.Subject{Kind: rbacv1.UserKind, Name: user.Anonymous}),
		share("kubeadm:nodes-kubeadm-config", metav1.NamespaceSystem, "kubeadm-config", joining, joined),
		share("kubeadm:kubelet-config", metav1.NamespaceSystem, "kubelet-config", joining, joined),
	)
}
