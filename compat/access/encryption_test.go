package access

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	kms "k8s.io/kms/pkg/service"

	"github.com/keelson/keelson/compat/harness"
)

const (
	oldKey = "{name: old, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}"
	newKey = "{name: new, secret: ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=}"

	encryptionFile = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- {resources: [secrets], providers: [{kms: {apiVersion: v2, name: site, endpoint: "unix://%[1]s", timeout: 30s}}]}
- {resources: [configmaps], providers: [{aesgcm: {keys: [%[2]s]}}]}
- {resources: [serviceaccounts], providers: [{aescbc: {keys: [%[2]s]}}]}
- {resources: ["*.coordination.k8s.io"], providers: [{secretbox: {keys: [%[2]s]}}]}
`
)

// keyService stands in for one that keeps a secret: it only reverses the bytes.
type keyService struct{}

func reversed(data []byte) []byte {
	data = slices.Clone(data)
	slices.Reverse(data)
	return data
}

func (keyService) Encrypt(_ context.Context, _ string, data []byte) (*kms.EncryptResponse, error) {
	return &kms.EncryptResponse{Ciphertext: reversed(data), KeyID: "1"}, nil
}

func (keyService) Decrypt(_ context.Context, _ string, req *kms.DecryptRequest) ([]byte, error) {
	return reversed(req.Ciphertext), nil
}

func (keyService) Status(context.Context) (*kms.StatusResponse, error) {
	return &kms.StatusResponse{Version: "v2", Healthz: "ok", KeyID: "1"}, nil
}

func TestEachReadsWhatTheOtherEncrypted(t *testing.T) {
	dir := t.TempDir()
	socket, file := filepath.Join(dir, "kms"), filepath.Join(dir, "encryption.yaml")
	service := kms.NewGRPCService(socket, time.Minute, keyService{})
	go func() { _ = service.ListenAndServe() }() // Without it, neither server gets ready.
	t.Cleanup(service.Close)
	configure := func(keys string) {
		harness.Check(t, os.WriteFile(file, fmt.Appendf(nil, encryptionFile, socket, keys), 0o600))
	}
	configure(oldKey)

	etcd, flag := harness.StartEtcd(t, "--unsafe-no-fsync"), "--encryption-provider-config="+file
	planes := map[string]*harness.Plane{
		"reference": harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, etcd.URL, flag),
		"keelson":   harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, etcd.URL, flag, "--encryption-provider-config-automatic-reload"),
	}
	objects := func(plane string, r schema.GroupVersionResource) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(planes[plane].Config).Resource(r).Namespace("default")
	}
	stored := func(resource, name string) string {
		return harness.Run(t, exec.Command(harness.Reference(t, "etcdctl"), "--endpoints", etcd.URL, "--command-timeout=1m",
			"get", "--print-value-only", "/registry/"+resource+"/default/"+name))
	}
	configMaps := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	for provider, resource := range map[string]schema.GroupVersionResource{
		"kms:v2:site":      {Version: "v1", Resource: "secrets"},
		"aesgcm:v1:old":    configMaps,
		"aescbc:v1:old":    {Version: "v1", Resource: "serviceaccounts"},
		"secretbox:v1:old": {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	} {
		for writer, reader := range map[string]string{"keelson": "reference", "reference": "keelson"} {
			obj := &unstructured.Unstructured{}
			obj.SetName(writer)
			obj.SetLabels(map[string]string{"note": "confidential"})
			_, err := objects(writer, resource).Create(t.Context(), obj, metav1.CreateOptions{})
			harness.Check(t, err)
			if value := stored(resource.Resource, writer); !strings.HasPrefix(value, "k8s:enc:"+provider+":") || strings.Contains(value, "confidential") {
				t.Errorf("%s stored %s as %q", writer, resource.Resource, value)
			}
			read, err := objects(reader, resource).List(t.Context(), metav1.ListOptions{LabelSelector: "note=confidential", FieldSelector: "metadata.name=" + writer})
			if err != nil || len(read.Items) != 1 {
				t.Errorf("%s read %s as %v, %v", reader, resource.Resource, read, err)
			}
		}
	}

	planes["reference"].Kill()
	configure("{name: short, secret: c2hvcnQ=}")
	planes["keelson"].AwaitOutput("its last good content stays in force")
	rewrite := func() string {
		obj, err := objects("keelson", configMaps).Get(t.Context(), "reference", metav1.GetOptions{})
		harness.Check(t, err)
		_, err = objects("keelson", configMaps).Update(t.Context(), obj, metav1.UpdateOptions{})
		harness.Check(t, err)
		return stored("configmaps", "reference")
	}
	if value := rewrite(); !strings.HasPrefix(value, "k8s:enc:aesgcm:v1:old:") {
		t.Errorf("under a bad file, the object is stored as %q", value)
	}
	configure(newKey + ", " + oldKey)
	planes["keelson"].Await("a write that changes only the key", func() error {
		if !strings.HasPrefix(rewrite(), "k8s:enc:aesgcm:v1:new:") {
			return errors.New("it has the old key")
		}
		return nil
	})
}

func TestAServerWithTheWrongKeyIsNotReady(t *testing.T) {
	file := filepath.Join(t.TempDir(), "encryption.yaml")
	configure := func(key string) {
		harness.Check(t, os.WriteFile(file, fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aesgcm: {keys: [%s]}}]}]`, key), 0o600))
	}
	configure(oldKey)
	plane := harness.StartKeelson(t, "--encryption-provider-config="+file, "--encryption-provider-config-automatic-reload")
	plane.Kubectl("create", "secret", "generic", "a")
	plane.Kill()

	configure(newKey)
	plane.Launch()
	plane.Await("readiness to fail", func() error {
		out, err := plane.Command("kubectl", "get", "--raw", "/readyz/informer-sync").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "can't decrypt it") {
			return errors.New(string(out))
		}
		return nil
	})
	plane.Kubectl("get", "--raw", "/livez")
	for range 3 {
		if plane.Command("kubectl", "get", "secret", "a").Run() == nil {
			t.Error("the Secret was read")
		}
	}
	if lines := strings.Count(plane.Log(), "failed to decrypt data"); lines > 2 { // One a minute.
		t.Errorf("%d lines tell of it", lines)
	}

	configure(newKey + ", " + oldKey)
	plane.Await("readiness", func() error { return plane.Command("kubectl", "get", "--raw", "/readyz").Run() })
}
