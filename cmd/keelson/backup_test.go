package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/must"
)

func (p plane) addMap(t *testing.T, name string) (version string) {
	return must.Get(p.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})).ResourceVersion
}

// resume tells what a client that holds a revision is sent first: "expired", or the name of a ConfigMap.
func (p plane) resume(t *testing.T, version string) string {
	w, err := p.ConfigMaps("default").Watch(t.Context(), metav1.ListOptions{ResourceVersion: version, FieldSelector: "metadata.name!=kube-root-ca.crt"})
	if err == nil {
		defer w.Stop()
		event := <-w.ResultChan()
		if event.Type != watch.Error {
			return event.Object.(*corev1.ConfigMap).Name
		}
		err = apierrors.FromObject(event.Object)
	}
	if apierrors.IsResourceExpired(err) {
		return "expired"
	}
	return err.Error()
}

// wantOutput runs keelson, and returns what it printed.
func wantOutput(t *testing.T, succeeds bool, want string, args ...string) string {
	t.Helper()
	out, err := keelson(t, args...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Fatalf("keelson %v: got %v and %s, want %q", args, err, out, want)
	}
	return string(out)
}

func TestAnOlderCopyBlindsNoClient(t *testing.T) {
	t.Parallel()
	dir, saved := filepath.Join(t.TempDir(), "plane"), t.TempDir()
	p := startUp(t, dir)
	seen := p.addMap(t, "early")
	kill(p.Cmd)
	must.Do(os.CopyFS(saved, os.DirFS(dir)))

	p = startUp(t, dir)
	lost := p.addMap(t, "late")
	if got := p.resume(t, seen); got != "late" {
		t.Errorf("after an ordinary restart, the watch gave %s", got)
	}
	for range 2 { // The second time, what is lost is the first copy's timeline.
		kill(p.Cmd)
		must.Do(os.RemoveAll(dir))
		must.Do(os.CopyFS(dir, os.DirFS(saved)))
		p = startUp(t, dir)
		fresh := p.addMap(t, "fresh")
		if got := p.resume(t, lost); got != "expired" {
			t.Errorf("from the lost revision %s, the watch gave %s", lost, got)
		}
		lost = fresh
	}
	kill(p.Cmd)
	p = startUp(t, dir)
	p.addMap(t, "last")
	if got := p.resume(t, lost); got != "last" {
		t.Errorf("after a restart of the copy, the watch gave %s", got)
	}
}

func TestADiskThatIsRolledBackAndBootedBlindsNoClient(t *testing.T) {
	t.Parallel()
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		t.Skip("only Linux tells one boot from another")
	}
	dir := t.TempDir()
	p := startUp(t, dir)
	last := must.Get(strconv.Atoi(p.addMap(t, "early")))
	kill(p.Cmd)
	seal := filepath.Join(dir, "store", "member", "SEAL") // All is as it was, but for the boot in which it was written.
	must.Do(os.WriteFile(seal, bytes.ReplaceAll(must.Get(os.ReadFile(seal)), boot, []byte("earlier\n")), 0o600))
	p = startUp(t, dir)
	p.addMap(t, "first")
	p.addMap(t, "second")
	if got := p.resume(t, strconv.Itoa(last+1)); got != "expired" {
		t.Errorf("from a lost revision, the watch gave %s", got)
	}
}

func TestAPlaneIsSavedAndReplaced(t *testing.T) {
	t.Parallel()
	dir, files := t.TempDir(), t.TempDir()
	live, stopped, damaged := filepath.Join(files, "live.db"), filepath.Join(files, "stopped.db"), filepath.Join(files, "damaged.db")
	p := startUp(t, dir)
	p.addMap(t, "kept")
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", live, "--kubeconfig", filepath.Join(dir, "kubeconfig"))
	lost := p.addMap(t, "lost")
	wantOutput(t, false, "in use", "snapshot", "restore", live, "--data-dir", dir, "--replace")
	wantOutput(t, false, "--kubeconfig", "snapshot", "save", stopped, "--data-dir", dir)
	kill(p.Cmd)

	before, content := contents(dir), must.Get(os.ReadFile(live))
	content[len(content)/2]++
	must.Do(os.WriteFile(damaged, content, 0o600))
	wantOutput(t, false, "not a usable snapshot", "snapshot", "restore", damaged, "--data-dir", dir, "--replace")
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", stopped, "--data-dir", dir)
	if !maps.Equal(before, contents(dir)) {
		t.Error("the directory changed")
	}
	for file, hasLost := range map[string]bool{live: false, stopped: true} {
		wantOutput(t, true, "member.replaced-", "snapshot", "restore", file, "--data-dir", dir, "--replace")
		p = startUp(t, dir)
		must.Get(p.ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{}))
		if _, err := p.ConfigMaps("default").Get(t.Context(), "lost", metav1.GetOptions{}); (err == nil) != hasLost {
			t.Errorf("%s: the later object gives %v", file, err)
		}
		fresh := p.addMap(t, "fresh")
		if got := p.resume(t, lost); got != "expired" {
			t.Errorf("%s: the watch gave %s", file, got)
		}
		kill(p.Cmd)
		lost = fresh
	}
	if key := filepath.Join(dir, "pki", "ca.key"); contents(dir)[key] != before[key] {
		t.Error("the authority changed")
	}
}

func TestClientsThatStopReadingASnapshotAreCutOff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := background(t, "up", "--data-dir", dir, "--listen", anyPort)
	awaitText(t, p.log, "is ready")
	admin := issued(t, dir, "ann", "--group", "system:masters")
	admin.QPS = -1
	large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, BinaryData: map[string][]byte{"a": make([]byte, 1000<<10)}}
	for range 20 { // More than the buffers on the way hold.
		must.Get(must.Get(corev1client.NewForConfig(admin)).ConfigMaps("default").Create(t.Context(), large, metav1.CreateOptions{}))
	}
	for _, protocol := range []string{"h2", "http/1.1"} {
		admin.NextProtos = []string{protocol}
		resp := must.Get(must.Get(rest.HTTPClientFor(admin)).Get(admin.Host + "/keelson/snapshot"))
		t.Cleanup(func() { _ = resp.Body.Close() })
	}
	awaitText(t, func() string { return fmt.Sprint(strings.Count(p.log(), "a snapshot was cut short"), " cut") }, "2 cut")
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", filepath.Join(t.TempDir(), "plane.db"), "--kubeconfig", filepath.Join(dir, "kubeconfig"))
}

func TestOnlyAdministratorsSaveAndMonitoringSeesTheStatus(t *testing.T) {
	t.Parallel()
	client := startUp(t, t.TempDir()).RESTClient()
	for resource, body := range map[string]string{
		"clusterroles":        `"rules": [{"nonResourceURLs": ["*"], "verbs": ["get"]}]`,
		"clusterrolebindings": `"roleRef": {"kind": "ClusterRole", "name": "paths"}, "subjects": [{"kind": "Group", "name": "paths"}]`,
	} {
		must.Do(client.Post().AbsPath("/apis/rbac.authorization.k8s.io/v1", resource).SetHeader("Content-Type", "application/json").
			Body([]byte(`{"metadata": {"name": "paths"}, ` + body + `}`)).Do(t.Context()).Error())
	}
	for ask, allowed := range map[[2]string]bool{
		{"paths", "snapshot"}: false, {"system:monitoring", "snapshot"}: false, {"system:masters", "snapshot"}: true,
		{"paths", "status"}: true, {"system:monitoring", "status"}: true, {"others", "status"}: false,
	} {
		_, err := client.Get().AbsPath("/keelson", ask[1]).SetHeader("Impersonate-User", "ann").SetHeader("Impersonate-Group", ask[0]).DoRaw(t.Context())
		if allowed && err != nil || !allowed && !apierrors.IsForbidden(err) {
			t.Errorf("%v: got %v", ask, err)
		}
	}
}

func TestDataUnderAnotherKeyIsRefusedAndReported(t *testing.T) {
	t.Parallel()
	dir, files := t.TempDir(), t.TempDir()
	keys := func(letter string) string {
		path := filepath.Join(files, letter)
		must.Do(os.WriteFile(path, fmt.Appendf(nil, `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
 "resources": [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "k", "secret": %q}]}}]}]}`,
			base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))), 0o600))
		return "--encryption-provider-config=" + path
	}
	file, kubeconfig := filepath.Join(files, "backup.db"), filepath.Join(dir, "kubeconfig")
	restore := []string{"snapshot", "restore", file, "--data-dir", dir, "--replace"}
	p := startUp(t, dir, keys("a"))
	must.Get(p.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{}))
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", file, "--kubeconfig", kubeconfig)
	kill(p.Cmd)
	wantOutput(t, true, "Restored", restore...)

	for want, flags := range map[string][]string{"may be another cluster's": {keys("b")}, "ran without encryption": nil} {
		p = startUp(t, dir, flags...)
		awaitText(t, status(t, "--kubeconfig", kubeconfig), "can't decrypt or read some of its secrets", "error: not healthy")
		kill(p.Cmd)
		before := contents(dir)
		wantOutput(t, false, want, restore...)
		if !maps.Equal(before, contents(dir)) {
			t.Error("the directory changed")
		}
	}
	wantOutput(t, true, "Restored", append(restore, keys("a"))...)
}

func TestReplacedMembersStayOneCluster(t *testing.T) {
	t.Parallel()
	members, urls := startMembers(t, []string{"a", "b"})
	awaitText(t, status(t, "--endpoints", urls[0]), "\nb ", "leader")
	client := must.Get(clientv3.New(clientv3.Config{Endpoints: urls[:1]}))
	defer func() { _ = client.Close() }()
	must.Get(client.Put(t.Context(), "k", "v"))
	file := filepath.Join(t.TempDir(), "backup.db")
	dirOf := func(p process) string { return p.Args[5] }
	for _, member := range members {
		must.Do(member.Process.Signal(syscall.SIGTERM))
		_ = member.Wait() // Only its end matters.
	}
	wantOutput(t, true, "Snapshot saved", "snapshot", "save", file, "--data-dir", dirOf(members[0]))
	for _, member := range members {
		wantOutput(t, true, "before you start any: a, b", "snapshot", "restore", file, "--data-dir", dirOf(member), "--replace")
	}
	for _, member := range members {
		background(t, member.Args[1:]...)
	}
	awaitText(t, status(t, "--endpoints", strings.Join(urls, ",")), "Healthy.", "follower")
	if got := must.Get(client.Get(t.Context(), "k")); len(got.Kvs) != 1 || got.Header.Revision < 1_000_000_000 {
		t.Errorf("got %v", got)
	}
}

func TestAPlaneIsReplacedFromItsArchiveThoughTheRestoreIsCutShort(t *testing.T) {
	t.Parallel()
	dir, location := t.TempDir(), filepath.Join(t.TempDir(), "archive")
	archived := func(flags ...string) {
		awaitText(t, func() string {
			out, _ := keelson(t, append([]string{"archive", "export", location, location + ".db"}, flags...)...).CombinedOutput() // It tells of a failure.
			return string(out)
		}, "Saved the moment")
	}
	p := startUp(t, dir, "--archive", location)
	archived()
	kept := p.addMap(t, "kept")
	archived("--at", p.addMap(t, "lost"))
	kill(p.Cmd)
	wantOutput(t, true, "Restored", "snapshot", "restore", location, "--at", kept, "--data-dir", dir, "--replace")

	member := filepath.Join(dir, "store", "member")
	must.Do(os.Rename(member, member+".restored")) // As a crash between the two moves leaves it.
	p = startUp(t, dir, "--archive", location)
	must.Get(p.ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{}))
	if _, err := p.ConfigMaps("default").Get(t.Context(), "lost", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the later object gives %v", err)
	}
	kill(p.Cmd)

	must.Do(os.Remove(filepath.Join(member, "SEAL"))) // The archive must take a raised revision too.
	p = startUp(t, dir, "--archive", location)
	awaitText(t, func() string {
		out, _ := keelson(t, "archive", "status", location).CombinedOutput() // It tells of a failure.
		return fmt.Sprint(regexp.MustCompile(`revision \d{16}`).Match(out), string(out))
	}, "true")
}
