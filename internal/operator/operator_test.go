package operator

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/manifests"
)

// A plane has the operator's manifests applied. It has no kubelet, so Pods are created and never run.
type plane struct {
	client.Client
	config *rest.Config
}

const namespace = "restricted"

func (p plane) create(t *testing.T, text string, options ...client.CreateOption) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	must.Do(yaml.Unmarshal([]byte(text), object))
	if object.GetAPIVersion() == api.GroupVersion.String() {
		object.SetNamespace(namespace)
	}
	return object, p.Create(t.Context(), object, append(options, client.FieldValidation("Strict"))...)
}

func (p plane) await(t *testing.T, object client.Object, name string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := p.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object)
		if err == nil && (done == nil || done()) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v\n%s", name, err, must.Get(yaml.Marshal(object)))
		}
	}
}

func object(kind, name, spec string) string {
	return "{apiVersion: " + api.GroupVersion.String() + ", kind: " + kind + ", metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

func TestOnAPlane(t *testing.T) {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, policyv1.AddToScheme, api.AddToScheme} {
		must.Do(add(scheme))
	}
	p := plane{config: servertest.Start(t)}
	p.Client = must.Get(client.New(p.config, client.Options{Scheme: scheme}))
	var install bytes.Buffer
	must.Do(manifests.Write(&install, "localhost/keelson:v1", "keelson-system"))
	for _, text := range strings.Split("\n"+install.String(), "\n---\n")[1:] {
		must.Get(p.create(t, text))
	}
	must.Get(p.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}"))
	must.Do(client.IgnoreAlreadyExists(p.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})))

	t.Run("examples", p.examples)
	t.Run("bad specs", p.badSpecs)
	t.Run("bad changes", p.badChanges)
	t.Run("stale reads", p.staleReads)
	t.Run("archive", p.archive)
	t.Run("rounds", p.rounds)
}

func (p plane) examples(t *testing.T) {
	files := must.Get(filepath.Glob("../../examples/operator/*.yaml"))
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for _, file := range files {
		if _, err := p.create(t, string(must.Get(os.ReadFile(file))), client.DryRunAll); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

const s3 = "s3: {path: bucket/key, awsSecret: aws}"

func (p plane) badSpecs(t *testing.T) {
	cluster := func(spec string) string { return object("EtcdCluster", "c", "size: 3, "+spec) }
	backup := func(spec string) string { return object("EtcdBackup", "b", "etcdEndpoints: ['http://c:2379'], "+spec) }
	for text, want := range map[string]string{
		object("EtcdCluster", "c", "size: 0"):   "spec.size",
		object("EtcdCluster", "c", "size: 8"):   "spec.size",
		object("EtcdCluster", "a.b", "size: 1"): "metadata.name",

		cluster("version: latest"):                                        "spec.version",
		cluster("version: 3.5.9"):                                         "before 3.5.10",
		cluster("version: 3.8.0"):                                         "after 3.7",
		cluster("version: 3.10.1"):                                        "after 3.7",
		cluster("version: v3.4.30"):                                       "before 3.5.10",
		cluster("version: 3.5.10, repository: 'host:5000/a/etcd'"):        "",
		cluster("version: 0.1.0, repository: localhost/keelson"):          "",
		cluster("repository: 'etcd:v3'"):                                  "spec.repository",
		cluster("selfHosted: {bootMemberClientEndpoint: x}"):              "selfHosted is not supported",
		cluster("backup: {storageType: ABS}"):                             `"ABS"`,
		cluster("backup: {gcs: {path: x}}"):                               "GCS storage",
		cluster("backup: {storageType: S3}"):                              "spec.backup.s3",
		cluster("backup: {archive: {}}"):                                  "needs storageType S3",
		cluster("backup: {storageType: S3, s3: {path: bucket/x}}"):        "serviceAccountName",
		cluster("backup: {maxBackups: -1}"):                               "spec.backup.maxBackups",
		cluster("backup: {maxBackups: 9999999999}"):                       "spec.backup.maxBackups",
		cluster("recovery: {afterSecond: 9999999999}"):                    "spec.recovery.afterSecond",
		cluster("restore: {backupClusterName: other}"):                    "spec.restore",
		cluster("backup: {}, restore: {backupClusterName: ../other}"):     "spec.restore.backupClusterName",
		cluster("recovery: {policy: Sometimes}"):                          "spec.recovery.policy",
		cluster("TLS: {}"):                                                "one of static and managed",
		cluster("TLS: {static: {member: {serverSecret: a}}}"):             "go together",
		cluster("TLS: {static: {member: {peerSecret: kube-system/key}}}"): "peerSecret",
		cluster("pod: {labels: {app: x}}"):                                "spec.pod.labels",
		cluster("pod: {etcdEnv: [{name: ETCD_DATA_DIR, value: /}]}"):      "spec.pod.etcdEnv",
		cluster("pod: {busyboxImage: b, DNSTimeoutInSecond: 1}"):          "",

		backup("storageType: OSS, oss: {path: x}"):                                    `"OSS"`,
		backup("storageType: S3, backupPolicy: {timeoutInSecond: 9999999999}, " + s3): "timeoutInSecond",
		backup("storageType: S3, abs: {path: x}, " + s3):                              "ABS storage",
		backup("storageType: S3, s3: {path: bucket, awsSecret: a}"):                   "spec.s3.path",
		backup("storageType: S3, s3: {path: bucket/../x, awsSecret: a}"):              "spec.s3.path",
		backup("storageType: S3, s3: {path: bucket/x, awsSecret: ns/a}"):              "spec.s3.awsSecret",
		object("EtcdRestore", "r", "backupStorageType: GCS, "+s3):                     `"GCS"`,
		object("EtcdRestore", "r", "backupStorageType: S3, "+s3):                      "spec.etcdCluster",
	} {
		if _, err := p.create(t, text, client.DryRunAll); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func (p plane) badChanges(t *testing.T) {
	c := must.Get(p.create(t, object("EtcdCluster", "changed", "size: 3, pod: {persistentVolumeClaimSpec: {}}")))
	merge := func(text string) client.Patch {
		return client.RawPatch(types.MergePatchType, must.Get(yaml.YAMLToJSON([]byte(text))))
	}
	must.Do(p.Status().Patch(t.Context(), c, merge("status: {currentVersion: 3.7.4}")))
	for spec, want := range map[string]string{
		"repository: localhost/keelson":          "between etcd and Keelson",
		"TLS: {managed: {}}":                     "spec.TLS",
		"pod: {persistentVolumeClaimSpec: null}": "cannot be removed",
	} {
		if err := p.Patch(t.Context(), c, merge("spec: {"+spec+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	must.Do(p.Delete(t.Context(), c))
}

// rounds runs the operator with no more rights than its manifests give it.
func (p plane) rounds(t *testing.T) {
	config := rest.CopyConfig(p.config)
	config.Impersonate.UserName = "system:serviceaccount:keelson-system:keelson-operator"
	must.Get(p.create(t, object("EtcdCluster", "unreadable", "size: 1, pod: {resources: {limits: {cpu: '1e0.5'}}}")))
	inherited := must.Get(p.create(t, object("EtcdBackup", "inherited", "etcdEndpoints: ['http://c:2379'], storageType: S3, "+s3)))
	must.Do(p.Status().Patch(t.Context(), inherited, client.RawPatch(types.MergePatchType, []byte(`{"status": {"succeeded": true}}`))))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- Run(ctx, config, Options{Image: "localhost/keelson:v1", LeaseNamespace: "keelson-system", MetricsAddress: "0", Logger: slog.New(slog.DiscardHandler)})
	}()
	defer func() { stop(); must.Do(<-ended) }()

	must.Get(p.create(t, object("EtcdCluster", "wrong", "size: 1, TLS: {static: {member: {peerSecret: absent}}}")))
	must.Get(p.create(t, object("EtcdCluster", "good", "size: 3, TLS: {managed: {}}, pod: {persistentVolumeClaimSpec: {}, antiAffinity: true}")))
	must.Get(p.create(t, object("EtcdRestore", "early", "etcdCluster: {name: later}, backupStorageType: S3, "+s3)))
	must.Get(p.create(t, object("EtcdBackup", "once", "etcdEndpoints: ['http://good-client:2379'], storageType: S3, "+s3)))

	var wrong api.EtcdCluster
	p.await(t, &wrong, "wrong", func() bool {
		ready := meta.FindStatusCondition(wrong.Status.Conditions, api.Ready)
		return ready != nil && ready.ObservedGeneration == 1 && strings.Contains(ready.Message, `"absent" not found`)
	})
	p.await(t, &wrong, "unreadable", func() bool { return strings.HasPrefix(wrong.Status.Reason, "spec.pod: ") })
	var seed corev1.Pod
	p.await(t, &seed, "good-0000", nil)
	if seed.Labels["etcd_node"] != "good-0000" || seed.Labels[servingLabel] != "" || len(seed.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) != 1 {
		t.Errorf("the seed is %s", must.Get(yaml.Marshal(seed)))
	}
	p.await(t, &corev1.PersistentVolumeClaim{}, "good-0000", nil)
	p.await(t, &corev1.Service{}, "good-client", nil)
	p.await(t, &policyv1.PodDisruptionBudget{}, "good", nil)

	typo := must.Get(p.create(t, object("EtcdCluster", "typo", "size: 1, pod: {persistentVolumeClaimSpec: {storageClassName: fsat}}")))
	p.await(t, &corev1.Pod{}, "typo-0000", nil)
	var claim corev1.PersistentVolumeClaim
	must.Do(p.Patch(t.Context(), typo, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"pod": {"persistentVolumeClaimSpec": {"storageClassName": "fast"}}}}`))))
	p.await(t, &claim, "typo-0001", func() bool { return *claim.Spec.StorageClassName == "fast" })

	var secret corev1.Secret
	p.await(t, &secret, "good-server-tls", nil)
	secret.Data["server.crt"] = nil
	must.Do(p.Update(t.Context(), &secret))
	p.await(t, &secret, "good-server-tls", func() bool { return len(secret.Data["server.crt"]) > 0 })

	var backup api.EtcdBackup
	p.await(t, &backup, "once", nil)
	p.endTask(t, "once-backup-"+digest(string(backup.UID)), `{"revision": 7, "path": "bucket/key"}`)
	p.await(t, &backup, "once", func() bool { return backup.Status.Succeeded && backup.Status.EtcdRevision == 7 })

	var restore api.EtcdRestore
	p.await(t, &restore, "early", func() bool { return strings.Contains(restore.Status.Reason, "does not exist") })
	must.Get(p.create(t, object("EtcdCluster", "later", "size: 1")))
	p.endTask(t, "later-inspect-"+digest(string(subjectOf(&restore))), `{"revision": 7, "path": "bucket/key"}`)
	p.await(t, &seed, "later-0000", nil)
	if args := strings.Join(seed.Spec.InitContainers[1].Args, " "); !strings.Contains(args, "--bump-revision=1000000000 --mark-compacted") {
		t.Errorf("the seed is restored with %s", args)
	}

	key := client.ObjectKey{Namespace: namespace, Name: "inherited-backup-" + digest(string(inherited.GetUID()))}
	if err := p.Get(t.Context(), key, &corev1.Pod{}); !apierrors.IsNotFound(err) {
		t.Errorf("a backup that the CoreOS operator finished is being overwritten: %v", err)
	}
}

// endTask plays kubelet.
func (p plane) endTask(t *testing.T, name, result string) {
	var pod corev1.Pod
	p.await(t, &pod, name, nil)
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodSucceeded, []corev1.ContainerStatus{{
		Name: taskContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: result}},
	}}
	must.Do(p.Status().Update(t.Context(), &pod))
}
