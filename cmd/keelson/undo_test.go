package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/must"
)

func TestHistoryAndUndo(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	archive, kubeconfig := filepath.Join(dir, "archive"), filepath.Join(dir, "data", "kubeconfig")
	plane := background(t, "up", "--data-dir", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0", "--archive", archive, "--for-tests", "--apply", "testdata/shop.yaml")
	awaitText(t, plane.log, "Keelson is ready", "the archive is being written")
	config := must.Get(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS = -1
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	databases := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "databases"}).Namespace("shop")
	run := func(args ...string) string {
		out, _ := keelson(t, append(args, "-n", "shop", "--archive", archive, "--kubeconfig", kubeconfig)...).CombinedOutput()
		return string(out)
	}
	want := func(got string, patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(got) {
				t.Fatalf("nothing matches %q in:\n%s", pattern, got)
			}
		}
	}

	owner := must.Get(databases.Get(ctx, "orders", metav1.GetOptions{}))
	must.Get(core.Secrets("shop").Patch(ctx, "password", types.MergePatchType, []byte(`{"stringData": {"key": "second"}, "metadata": {"ownerReferences": [
		{"apiVersion": "example.com/v1", "kind": "Database", "name": "orders", "uid": "`+string(owner.GetUID())+`"}]}}`), metav1.PatchOptions{FieldManager: "ann"}))
	claim := must.Get(core.PersistentVolumeClaims("shop").Get(ctx, "data", metav1.GetOptions{}))
	must.Get(core.PersistentVolumes().Patch(ctx, "disk", types.MergePatchType,
		[]byte(`{"spec": {"claimRef": {"namespace": "shop", "name": "data", "uid": "`+string(claim.UID)+`"}}}`), metav1.PatchOptions{}))
	must.Get(core.ConfigMaps("shop").Patch(ctx, "settings", types.MergePatchType, []byte(`{"data": {"mode": "wrong"}}`), metav1.PatchOptions{FieldManager: "bob"}))

	awaitText(t, func() string { return run("history", "cm/settings") }, "changed by bob", "-  mode: right", "+  mode: wrong")
	secrets := run("history", "secret/password")
	if want(secrets, "changed by ann", "<hidden value 2>"); strings.Contains(secrets, "c2Vjb25k") {
		t.Errorf("a Secret's value is shown:\n%s", secrets)
	}
	want(run("history", "secret/password", "--show-secrets", "-o", "yaml"), "key: c2Vjb25k")
	want(run("history", "db/orders"), "size: 3")
	want(run("undo", "configmap/settings"), "overwrite +configmaps/settings", "nothing was changed")
	want(run("undo", "configmap/settings", "--yes"), "overwrote")

	must.Do(core.Namespaces().Delete(ctx, "shop", metav1.DeleteOptions{}))
	awaitText(t, func() string { return run("history", "ns/shop") }, "marked for deletion", "  deleted")
	squatter := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "squatter"}, Spec: corev1.ServiceSpec{ClusterIP: "10.96.7.8", Ports: []corev1.ServicePort{{Port: 80}}}}
	must.Get(core.Services("default").Create(ctx, squatter, metav1.CreateOptions{}))
	must.Do(core.RESTClient().Post().AbsPath("/keelson/faults").Body([]byte(`{"verb": "create", "resource": "secrets", "status": 403, "times": 1}`)).Do(ctx).Error())
	want(run("undo", "namespace/shop", "--yes"), "skip +configmaps/kube-root-ca.crt", "bound to its volume disk", "10.96.7.8 is taken", "created jobs.batch/migrate",
		"failed secrets/password", "failed databases.example.com/orders +it waits for secrets/password", "2 of the objects")
	out := run("undo", "namespace/shop", "--yes")
	if want(out, "created secrets/password", "created databases.example.com/orders"); strings.Contains(out, "failed") {
		t.Fatal(out)
	}

	if got := must.Get(core.ConfigMaps("shop").Get(ctx, "settings", metav1.GetOptions{})); got.Data["mode"] != "right" || got.ManagedFields[0].Manager == "keelson-undo" {
		t.Errorf("the ConfigMap is %v", got)
	}
	owner = must.Get(databases.Get(ctx, "orders", metav1.GetOptions{}))
	if size, _, _ := unstructured.NestedInt64(owner.Object, "spec", "size"); size != 3 {
		t.Errorf("the custom object is %v", owner)
	}
	if got := must.Get(core.Secrets("shop").Get(ctx, "password", metav1.GetOptions{})); string(got.Data["key"]) != "second" || got.OwnerReferences[0].UID != owner.GetUID() {
		t.Errorf("the Secret is %v", got)
	}
	if got := must.Get(core.Services("shop").Get(ctx, "web", metav1.GetOptions{})); got.Spec.ClusterIP != "10.96.7.7" || got.Spec.Ports[0].NodePort != 30777 {
		t.Errorf("the Service is %v", got.Spec)
	}
	if got := must.Get(core.ServiceAccounts("shop").Get(ctx, "default", metav1.GetOptions{})); len(got.ImagePullSecrets) != 1 {
		t.Errorf("the default ServiceAccount is %v", got)
	}
	if holder := must.Get(core.PersistentVolumes().Get(ctx, "disk", metav1.GetOptions{})).Spec.ClaimRef; holder.Name != "data" || holder.UID != "" {
		t.Errorf("the volume is held by %v", holder)
	}

	must.Do(core.ConfigMaps("shop").Delete(ctx, "settings", metav1.DeleteOptions{}))
	must.Get(core.Secrets("shop").Patch(ctx, "password", types.MergePatchType, []byte(`{"stringData": {"key": "third"}}`), metav1.PatchOptions{}))
	want(run("undo", "namespace/shop", "--yes"), "keep +secrets/password +it exists and differs", "created configmaps/settings")
	if _, err := core.ConfigMaps("shop").Get(ctx, "settings", metav1.GetOptions{}); apierrors.IsNotFound(err) {
		t.Error("a second run didn't go on")
	}

	// The archive hasn't got this deletion yet, and the change before it must stay.
	must.Get(core.ConfigMaps("shop").Patch(ctx, "settings", types.MergePatchType, []byte(`{"data": {"mode": "better"}}`), metav1.PatchOptions{}))
	awaitText(t, func() string { return run("history", "cm/settings") }, "+  mode: better")
	must.Do(core.ConfigMaps("shop").Delete(ctx, "settings", metav1.DeleteOptions{}))
	awaitText(t, func() string { return run("undo", "cm/settings", "--yes") }, "configmaps/settings\n")
	if got := must.Get(core.ConfigMaps("shop").Get(ctx, "settings", metav1.GetOptions{})); got.Data["mode"] != "better" {
		t.Errorf("an undo right after a deletion gave %v", got.Data)
	}

	must.Do(plane.Process.Signal(os.Interrupt))
	must.Do(plane.Wait())
	copied := background(t, "up", "--data-dir", filepath.Join(dir, "copy"), "--listen", "127.0.0.1:0", "--from-snapshot", archive)
	awaitText(t, copied.log, "copying a moment", "Keelson is ready")
}
