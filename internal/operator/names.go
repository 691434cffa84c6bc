package operator

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
)

const (
	operatorName = "keelson-operator"

	clientPort  = 2379
	peerPort    = 2380
	metricsPort = 2381

	// partLabel is on everything that the operator makes, and clusterLabel on all of that which belongs to a cluster.
	partLabel    = api.Group + "/part"
	clusterLabel = api.Group + "/cluster"
	// servingLabel puts a Pod behind the client Service.
	servingLabel = api.Group + "/serving"

	templateAnnotation = api.Group + "/template"
	// These are read by a member's Pod, and changed while it exists.
	peersAnnotation = api.Group + "/initial-cluster"
	stateAnnotation = api.Group + "/initial-cluster-state"
	gateAnnotation  = api.Group + "/gate"
	// These say what a task's Pod was started for.
	// askedAnnotation is a digest of what the spec asked of a claim when it was made.
	askedAnnotation      = api.Group + "/asked"
	subjectAnnotation    = api.Group + "/subject"
	storageAnnotation    = api.Group + "/storage"
	requestAnnotation    = api.Group + "/backup-request"
	generationAnnotation = api.Group + "/generation"
)

// The values of partLabel.
const (
	partMember     = "member"
	partInspection = "inspection"
	partBackup     = "backup"
	partArchive    = "archive"
	partSupport    = "support"
)

func ownerReference(owner client.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: api.GroupVersion.String(), Kind: reflect.TypeOf(owner).Elem().Name(),
		Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}
}

func ownedMeta(owner client.Object, name, part string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, OwnerReferences: []metav1.OwnerReference{ownerReference(owner)},
		Labels: map[string]string{partLabel: part}, Annotations: map[string]string{},
	}
	if _, ok := owner.(*api.EtcdCluster); ok {
		meta.Labels[clusterLabel] = owner.GetName()
	}
	return meta
}

// publicLabels are the CoreOS operator's, which users select by.
func publicLabels(c *api.EtcdCluster) map[string]string {
	return map[string]string{"app": "etcd", "etcd_cluster": c.Name}
}

func servingSelector(c *api.EtcdCluster) map[string]string {
	selector := publicLabels(c)
	selector[servingLabel] = "true"
	return selector
}

func clientService(c *api.EtcdCluster) string { return c.Name + "-client" }
func backupClaim(cluster string) string       { return cluster + "-backup" }

func memberHost(c *api.EtcdCluster, member string) string {
	return fmt.Sprintf("%s.%s.%s.svc%s", member, c.Name, c.Namespace, c.Spec.Pod.ClusterDomain)
}

func peerURL(c *api.EtcdCluster, member string) string {
	return urlOf(secretsOf(c).Peer, memberHost(c, member), peerPort)
}

func clientURL(c *api.EtcdCluster, member string) string {
	return urlOf(secretsOf(c).Server, memberHost(c, member), clientPort)
}

func urlOf(secret api.SecretName, host string, port int) string {
	if secret != "" {
		return fmt.Sprintf("https://%s:%d", host, port)
	}
	return fmt.Sprintf("http://%s:%d", host, port)
}

// memberAt is the inverse of peerURL. It returns "" for a URL that the operator did not make.
func memberAt(c *api.EtcdCluster, urls []string) string {
	for _, url := range urls {
		_, host, _ := strings.Cut(url, "://")
		if name, _, _ := strings.Cut(host, "."); url == peerURL(c, name) {
			return name
		}
	}
	return ""
}

// digest is a short name for any text.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
