//go:build rig

// Package operator_test proves the operator on real Pods. The script run starts it inside the rig's hub.
package operator_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
)

const (
	s3Host   = "10.200.0.1:8333"
	bucket   = "backups"
	patience = 6 * time.Minute
)

var kube = sync.OnceValue(func() client.Client {
	must.Do(api.AddToScheme(scheme.Scheme))
	config := must.Get(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS = -1
	return must.Get(client.New(config, client.Options{}))
})

var s3 = sync.OnceValue(func() *minio.Client {
	server := must.Get(minio.New(s3Host, &minio.Options{Creds: credentials.NewStaticV4("test", "testtest", "")}))
	if !must.Get(server.BucketExists(context.Background(), bucket)) {
		must.Do(server.MakeBucket(context.Background(), bucket, minio.MakeBucketOptions{}))
	}
	return server
})

func s3At(path string) api.S3 {
	return api.S3{Path: path, AWSSecret: "aws", Endpoint: "http://" + s3Host, ForcePathStyle: true}
}

// A cluster is an EtcdCluster under test.
type cluster struct {
	*testing.T
	api.EtcdCluster
}

func example[T any](file string) (object T) {
	must.Do(yaml.UnmarshalStrict(must.Get(os.ReadFile("../../examples/operator/"+file)), &object))
	return object
}

// onBothEngines gives each run an example's cluster, not yet created, in a namespace at the restricted level.
func onBothEngines(t *testing.T, file string, scenario func(*cluster)) {
	for _, engine := range []string{"etcd", "keelson"} {
		t.Run(engine, func(t *testing.T) {
			c := &cluster{t, example[api.EtcdCluster](file)}
			c.Namespace, c.Spec.Repository = newNamespace(t), "localhost/"+engine
			c.Spec.Recovery = &api.RecoveryPolicy{AfterSecond: new(int32(10))}
			if c.Spec.Backup.S3 != nil {
				c.Spec.Backup.S3 = new(s3At(c.Spec.Backup.S3.Path))
			}
			scenario(c)
		})
	}
}

func newNamespace(t testing.TB) string {
	s3()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "proof-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	must.Do(kube().Create(t.Context(), namespace))
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := exec.Command("kubectl", "get", "-n", namespace.Name, "etcd,pods,pvc,events", "-o", "wide").CombinedOutput()
			logs, _ := exec.Command("kubectl", "logs", "-n", namespace.Name, "-l", "app=etcd", "--prefix", "--tail=20").CombinedOutput()
			t.Logf("%s\n%s", state, logs)
		}
		must.Do(kube().Delete(context.Background(), namespace))
	})
	must.Do(kube().Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "aws"},
		StringData: map[string]string{
			"credentials": "[default]\naws_access_key_id = test\naws_secret_access_key = testtest\n",
			"config":      "[default]\nregion = us-east-1\n",
		},
	}))
	return namespace.Name
}

func (c *cluster) name() string { return c.EtcdCluster.Name }

func (c *cluster) create() {
	must.Do(kube().Create(c.Context(), &c.EtcdCluster))
	c.awaitReady("creation")
}

func (c *cluster) patch(spec string) {
	must.Do(kube().Patch(c.Context(), &c.EtcdCluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// run runs a program, such as kubectl, as a user would.
func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v: %s", program, args, err, output)
	}
}

func (c *cluster) refresh(object client.Object) bool {
	return kube().Get(c.Context(), client.ObjectKeyFromObject(object), object) == nil
}

func (c *cluster) stored(prefix string) []minio.ObjectInfo {
	return slices.Collect(s3().ListObjectsIter(c.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}))
}

// await keeps the cluster's status fresh while it waits, and logs how long that took.
func (c *cluster) await(what string, done func() bool) {
	c.Helper()
	for start := time.Now(); ; time.Sleep(300 * time.Millisecond) {
		var fresh api.EtcdCluster
		must.Do(kube().Get(c.Context(), client.ObjectKeyFromObject(&c.EtcdCluster), &fresh))
		if c.EtcdCluster = fresh; done() {
			c.Logf("%s: %.0f s", what, time.Since(start).Seconds())
			return
		}
		if time.Since(start) > patience {
			c.Fatalf("gave up waiting for %s: %s", what, must.Get(yaml.Marshal(c.Status)))
		}
	}
}

func (c *cluster) condition(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(c.Status.Conditions, kind); found != nil && found.ObservedGeneration == c.Generation {
		return *found
	}
	return metav1.Condition{}
}

func (c *cluster) ready() bool { return c.condition(api.Ready).Status == metav1.ConditionTrue }

func (c *cluster) awaitReady(what string) {
	c.Helper()
	c.await(what+", all members serving", func() bool { return c.Status.ReadyMembers == c.Spec.Size })
	c.await(what+", settled", c.ready)
}

func (c *cluster) awaitReason(reason string) {
	c.Helper()
	c.await(reason, func() bool { return c.condition(api.Ready).Reason == reason })
}

func (c *cluster) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
}

func (c *cluster) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: c.meta(name)}
	must.Do(client.IgnoreNotFound(kube().Get(c.Context(), client.ObjectKeyFromObject(pod), pod)))
	return pod
}

func (c *cluster) runningMembers() (names []string) {
	var pods corev1.PodList
	must.Do(kube().List(c.Context(), &pods, client.InNamespace(c.Namespace), client.MatchingLabels{"etcd_cluster": c.name()}))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (c *cluster) kill(members ...string) {
	for _, name := range members {
		must.Do(client.IgnoreNotFound(kube().Delete(c.Context(), &corev1.Pod{ObjectMeta: c.meta(name)}, client.GracePeriodSeconds(1))))
	}
	c.await("the loss to be noticed", func() bool { return !c.ready() })
}

// crash ends a member's process, which its kubelet then starts again.
func (c *cluster) crash(member string) {
	pod := c.pod(member)
	node := strings.TrimSpace(string(must.Get(os.ReadFile(os.Getenv("RIG_DIR") + "/" + pod.Spec.NodeName + "/pid"))))
	run(c.T, "ctr", "--address=/proc/"+node+"/root/run/containerd/containerd.sock", "-n", "k8s.io", "tasks", "kill", "--signal=SIGKILL",
		strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://"))
	c.await("the crash to be noticed", func() bool { return !c.ready() })
}

func (c *cluster) destroy(members ...string) {
	for _, name := range members {
		must.Do(client.IgnoreNotFound(kube().Delete(c.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: c.meta(name)})))
	}
	c.kill(members...)
}

// wipe empties a member's volume behind the back of Kubernetes.
func (c *cluster) wipe(member string) {
	var claim corev1.PersistentVolumeClaim
	must.Do(kube().Get(c.Context(), client.ObjectKey{Namespace: c.Namespace, Name: member}, &claim))
	node, volume, _ := strings.Cut(claim.Spec.VolumeName, "-")
	dir := fmt.Sprintf("%s/%s/lib/volumes/%s/", os.Getenv("RIG_DIR"), node, volume)
	must.Do(os.Rename(dir+"data", dir+"wiped"))
}

func (c *cluster) events(reason string) (messages []string) {
	var events corev1.EventList
	must.Do(kube().List(c.Context(), &events, client.InNamespace(c.Namespace)))
	for _, event := range events.Items {
		if event.Reason == reason && event.InvolvedObject.UID == c.UID {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func (c *cluster) wantRecoveries(n int) {
	c.Helper()
	if events := c.events("Recovered"); int(c.Status.Recoveries) != n || len(events) != n {
		c.Fatalf("status counts %d recoveries, and the Events are %q, want %d", c.Status.Recoveries, events, n)
	}
}

func (c *cluster) wantMembers(names []string) {
	c.Helper()
	if !slices.Equal(c.Status.Members.Ready, names) {
		c.Fatalf("the members are %v, want %v", c.Status.Members.Ready, names)
	}
}
