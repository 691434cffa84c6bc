package migrate

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
)

// outcome is the report, or else the error.
func outcome(t *testing.T, cfg Config) (text string, obstacles int) {
	report, err := Check(t.Context(), cfg)
	if err != nil {
		return "error: " + err.Error(), 0
	}
	var b strings.Builder
	must.Do(report.Write(&b))
	return b.String(), report.Obstacles()
}

func TestManifests(t *testing.T) {
	const port = "--secure-port=6443"
	for _, c := range []struct {
		old, new, want string
		obstacles      int
	}{
		{want: `(?s)note: snapshot-count.*The store can move.\nThe API server can move.*give --snapshot.*--cacert=/etc/kubernetes/pki/etcd/ca.crt.*--name=one.*etcd:3.6.5-0`},
		{old: "\n", new: "\r\n", want: `The store can move.\nThe API server can move`},
		{old: "# Written", new: "\ufeff# Written", want: `The API server can move`},
		{old: port, new: "--watch-cache=false", want: `note: --watch-cache has no effect`},
		{old: port, new: "--feature-gates=EnvFiles=true\n    - --nonesuch=1\n    - --event-ttl=soon", obstacles: 3,
			want: `(?s)--nonesuch is refused.*"soon".*EnvFiles.*The store can move.\nThe API server can't`},
		{old: port, new: "--enable-admission-plugins=Nonesuch", obstacles: 1, want: `Nonesuch`},
		{old: "--snapshot-count=10000", new: "--enable-v2=true", obstacles: 1, want: `(?s)enable-v2.*The store can't move yet.\nThe API server can move`},
		{old: "v1.34.3", new: "v1.33.1-vendor.2@sha256:00", want: `note: the move is also an upgrade`},
		{old: "v1.34.3", new: "v1.32.0", obstacles: 1, want: `(?s)too old.*The store can move`},
		{old: "v1.34.3", new: "v1.38.0", obstacles: 1, want: `newer than`},
		{old: "v1.34.3", new: "v1.37.0", want: `(?s)The API server can move.*-k8s1.37;`},
		{old: port, new: "--feature-gates=EnvFiles=true\n    - --emulated-version=1.35", want: `The API server can move`},
		{old: "    - etcd\n", new: "    - /bin/sh\n", obstacles: 1, want: `started through /bin/sh`},
		{old: "    - etcd\n", new: "    - /usr/bin/etcd\n", obstacles: 1, want: `started through /usr/bin/etcd`},
		{old: "    - etcd\n", new: "    - /usr/local/bin/etcd\n", want: `The store can move`},
		{old: "    - etcd\n", new: "    - keelson\n    - store\n", want: `(?s)note: snapshot-count.*The store can move`},
		{old: "command:\n    - etcd\n", new: "args:\n", obstacles: 1, want: `(?s)it has no command.*note: snapshot-count`},
		{old: "etcd:3.6.5-0", new: "etcd:3.6.5-0\n    livenessProbe: {exec: {command: [etcdctl]}}", obstacles: 1, want: `a probe runs etcdctl`},
		{old: "kube-apiserver:v1.34.3", new: "keelson:v0.1.0", want: `The API server can move`},
		{old: "--name=one", new: "--name=a;b", want: `--name='a;b'`},
		{old: "  containers:\n  - name: etcd\n", want: `(?s)mv /mnt/restored/etcd /mnt/restored/etcd.before.*--data-dir=/mnt/restored/etcd `,
			new: "  volumes: [{name: d, hostPath: {path: /mnt/restored}}]\n  containers:\n  - name: etcd\n    volumeMounts: [{name: d, mountPath: /var/lib/}]\n"},
		{old: "    - --name=one\n    - --snapshot-count=10000\n    - --trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt\n", want: `--name=one `,
			new: "    env: [{name: ETCD_NAME, value: one}]\n"},
		{old: "    command:\n    - kube-apiserver\n", want: `(?s)note: --bind-address was not checked.*The API server can move`,
			new: "    env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]\n    command:\n    - kube-apiserver\n    - --bind-address=$(IP)\n"},
		{old: port, new: "--audit-policy-file=/a", want: `note: the file of --audit-policy-file was not read`},
		{old: "kind: Pod", new: "kind: [", want: `^error: .*etcd.yaml is no Pod manifest.*line`},
	} {
		dir := t.TempDir()
		must.Do(os.WriteFile(filepath.Join(dir, "README"), []byte("Edit with care."), 0o600))
		for _, file := range must.Get(filepath.Glob("testdata/manifests/*")) {
			text := strings.ReplaceAll(string(must.Get(os.ReadFile(file))), c.old, c.new)
			must.Do(os.WriteFile(filepath.Join(dir, filepath.Base(file)), []byte(text), 0o600))
		}
		if got, obstacles := outcome(t, Config{Manifests: dir}); !regexp.MustCompile(c.want).MatchString(got) || obstacles != c.obstacles {
			t.Errorf("with %q: want %d obstacles and %s, got:\n%s", c.new, c.obstacles, c.want, got)
		}
	}
}

func snapshotOf(t *testing.T, values map[string]string) string {
	member := must.Get(store.Start(store.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	defer func() { must.Do(member.Close()) }()
	must.Do(member.WaitReady(t.Context()))
	for key, value := range values {
		must.Get(member.Put(t.Context(), &pb.PutRequest{Key: []byte(key), Value: []byte(value)}))
	}
	stream := must.Get(snapshot.Of(t.Context(), member))
	defer stream.Close()
	file := must.Get(os.Create(filepath.Join(t.TempDir(), "snapshot.db")))
	must.Do(stream.Write(file))
	must.Do(file.Close())
	return file.Name()
}

func TestObjects(t *testing.T) {
	pod := func(apiVersion string, spec corev1.PodSpec) string {
		return string(must.Get(codec.Encode(&corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "Pod"}, Spec: spec}, codec.Protobuf)))
	}
	got, obstacles := outcome(t, Config{Snapshot: snapshotOf(t, map[string]string{
		"/registry/pods/a/fine":                           pod("v1", corev1.PodSpec{}),
		"/registry/pods/a/newer":                          pod("v1", corev1.PodSpec{SchedulingGroup: &corev1.PodSchedulingGroup{}}),
		"/registry/pods/a/future":                         pod("v2", corev1.PodSpec{}),
		"/registry/secrets/a/s":                           "k8s:enc:aescbc:v1:key:hidden",
		"/registry/" + crdFolder + "/widgets.example.com": `{"apiVersion":"apiextensions.k8s.io/v1"}`,
		"/registry/leases/a/gated":                        `{"apiVersion":"coordination.k8s.io/v1","spec":{"strategy":"OldestEmulationVersion"}}`,
		"/registry/example.com/widgets/w":                 `{}`,
		"/registry/example.com/widgets/deep":              strings.Repeat(`{"a":`, 600) + "1" + strings.Repeat("}", 600),
		"/registry/example.com/gadgets/g":                 `{}`,
		"/registry/clustertrustbundles/b":                 "k8s\x00",
		"/registry/podsecuritypolicy/p":                   "k8s\x00",
		"/registry/podgroups/a/g":                         "k8s\x00",
		"/elsewhere":                                      "x",
	})})
	for _, want := range []string{
		`^12 objects`,
		`obstacle: custom objects that are nested more than 500 deep.*"example.com/widgets/deep"`,
		`obstacle: pods would lose spec.schedulingGroup.*"pods/a/newer"`,
		`obstacle: pods can't be read: it is stored as "v2".*"pods/a/future"`,
		`obstacle: "clustertrustbundles" are served at 1.34 only if their feature gate is on`,
		`obstacle: "podgroups" is no resource`,
		`note: "podsecuritypolicy" is no resource`,
		`note: "example.com/gadgets" has no CRD`,
		`note: encrypted objects were not looked into.*"secrets/a/s"`,
		`The API server can't move yet`,
	} {
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("want %s", want)
		}
	}
	// The Lease keeps its gated field through later writes, as on kube-apiserver, so it is no obstacle.
	if t.Failed() || obstacles != 5 || regexp.MustCompile(`widgets/w|"example.com/widgets"|a/fine|a/gated|hidden`).MatchString(got) {
		t.Errorf("got %d obstacles:\n%s", obstacles, got)
	}
	if got, _ := outcome(t, Config{Snapshot: snapshotOf(t, map[string]string{"/elsewhere": "x"})}); !strings.Contains(got, "note: it holds no Kubernetes data") {
		t.Errorf("got %s", got)
	}
}

func TestObjectsAreJudgedAtTheirOwnLevel(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Status: corev1.PodStatus{Resources: &corev1.ResourceRequirements{}}}
		saved := snapshotOf(t, map[string]string{"/registry/keelson/api-level": "1.36", "/registry/pods/a/p": string(must.Get(codec.Encode(pod, codec.Protobuf)))})
		if got, obstacles := outcome(t, Config{Snapshot: saved}); obstacles != 0 || !regexp.MustCompile(`^1 objects.* API level 1.36\n  nothing`).MatchString(got) {
			t.Errorf("got:\n%s", got)
		}
		if got, obstacles := outcome(t, Config{Snapshot: saved, Manifests: "testdata/manifests"}); obstacles != 1 || !strings.Contains(got, "can't be served at 1.34") {
			t.Errorf("with the manifests of 1.34, got:\n%s", got)
		}
	}, 36)
}

func TestAStoreWithoutRolesIsAtTheLevelOfTheManifest(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		dir := t.TempDir()
		text := strings.ReplaceAll(string(must.Get(os.ReadFile("testdata/manifests/kube-apiserver.yaml"))), "v1.34.3", "v1.37.2")
		must.Do(os.WriteFile(filepath.Join(dir, "kube-apiserver.yaml"), []byte(text), 0o600))
		event := string(must.Get(codec.Encode(&corev1.Event{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}}, codec.Protobuf)))
		saved := snapshotOf(t, map[string]string{"/registry/events/a/e": event, "/registry/peerserverleases/a": "k8s\x00"})
		if got, obstacles := outcome(t, Config{Snapshot: saved, Manifests: dir}); obstacles != 0 || !strings.Contains(got, "API level 1.37\n  nothing") {
			t.Errorf("got:\n%s", got)
		}
	}, 37)
}

func TestEncryptedRolesTellTheLevel(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		keys := filepath.Join(t.TempDir(), "keys.yaml")
		must.Do(os.WriteFile(keys, []byte(`apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: ["*.*"], providers: [{aescbc: {keys: [{name: a, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}]}]`), 0o600))
		transformer := must.Get(encryption.Load(t.Context(), keys)).For(rbacv1.Resource("clusterroles"))
		role := must.Get(codec.Encode(&rbacv1.ClusterRole{
			TypeMeta: metav1.TypeMeta{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole"},
			Rules:    []rbacv1.PolicyRule{{APIGroups: []string{"events.k8s.io"}}},
		}, codec.Protobuf))
		stored := map[string]string{}
		for _, key := range []string{"/registry/clusterroles/system:node", "/registry/clusterroles/system:aggregate-to-view"} {
			stored[key] = string(must.Get(transformer.TransformToStorage(t.Context(), role, value.DefaultContext(key))))
		}
		if got, _ := outcome(t, Config{Snapshot: snapshotOf(t, stored), EncryptionConfig: keys}); !strings.Contains(got, "API level 1.35\n  nothing") {
			t.Errorf("got:\n%s", got)
		}
	}, 35)
}
