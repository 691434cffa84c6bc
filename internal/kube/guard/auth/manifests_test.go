package auth_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/keelson/keelson/internal/kube/guard/auth/authtest"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/server/flags"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
	"github.com/keelson/keelson/internal/up"
)

func TestAFlawedManifestStopsTheStart(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		for _, c := range []struct{ file, old, new, want string }{
			{"policies/guarded.yaml", "validations:", "validation:", `unknown field "spec.validation"`},
			{"policies/guarded.yaml", "{name: guarded.static.k8s.io}", "{name: guarded}", `a name ending with ".static.k8s.io"`},
			{"policies/guarded.yaml", `"false"`, `"1 +"`, "spec.validations[0].expression"},
			{"policies/guarded.yaml", "policyName: guarded", "policyName: other", "does not exist in the manifest directory"},
			{"policies/guarded.yaml", "  validations:", "  paramKind: {apiVersion: v1, kind: Secret}\n  validations:", "paramKind is not supported"},
			{"policies/guarded.yaml", "kind: ValidatingAdmissionPolicy\n", "kind: Pod\n", "this folder is for ValidatingAdmissionPolicy"},
			{"webhooks/deny.yaml", "clientConfig: {url:", "clientConfig: {service: {namespace: a, name: b}} #", "clientConfig.service is not supported"},
		} {
			site := authtest.NewSite(t, "authtest/levels/files")
			site.Write(t, c.file, strings.Replace(site.Read(t, c.file), c.old, c.new, 1))
			policy, set := flags.Policy(), pflag.NewFlagSet("up", pflag.ContinueOnError)
			policy.AddTo(set)
			must.Do(set.Parse(append(site.Flags(t, "flags-1.37"), "--emulated-version=1.37")))
			cfg := up.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Policy: policy, Logger: slog.New(slog.DiscardHandler)}
			err := up.Run(t.Context(), cfg, func(_, _ string) { panic("the plane started with " + c.new) })
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), filepath.Base(c.file)) {
				t.Errorf("with %q: got %v, want %q and the file's name", c.new, err, c.want)
			}
		}
	}, 37)
}

func TestManifestsFollowTheirFolder(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		const file = "mutations/stamp.yaml"
		site := authtest.NewSite(t, "authtest/levels/files")
		plain := site.Read(t, file)
		site.Write(t, file, "\ufeff# Saved on Windows.\r\n---\r\n"+strings.ReplaceAll(plain, "\n", "\r\n")+"---\r\n")
		client := must.Get(corev1client.NewForConfig(servertest.Start(t, site.Flags(t, "flags-1.37")...)))
		stamp := func() string {
			sent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"static": "stamped"}}}
			return must.Get(client.ConfigMaps("default").Create(t.Context(), sent, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})).Data["from"]
		}
		// A file is looked at again once its last look is a second old.
		for _, step := range []struct {
			change func()
			want   string
		}{
			{func() {}, "a file"},
			{func() { site.Write(t, file, strings.Replace(plain, "a file", "an edit", 1)) }, "an edit"},
			{func() { site.Write(t, file, "kind: [") }, "an edit"},
			{func() { must.Do(os.Remove(filepath.Join(site.Dir, file))) }, ""},
		} {
			step.change()
			time.Sleep(time.Second)
			if got := stamp(); got != step.want {
				t.Errorf("got %q, want %q", got, step.want)
			}
		}
	}, 37)
}
