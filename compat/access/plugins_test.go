package access

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/compat/harness"
)

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	harness.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// judgeImages gives the whole question as its reason, so that the questions are compared too.
func judgeImages(w http.ResponseWriter, req *http.Request) {
	var review imagepolicyv1alpha1.ImageReview
	err := json.NewDecoder(req.Body).Decode(&review)
	question := fmt.Sprint(review.TypeMeta, review.Spec)
	if err != nil || strings.Contains(question, "crash") {
		w.WriteHeader(http.StatusTeapot)
		return
	}
	if review.Status.Allowed = !strings.Contains(question, "bad"); !strings.Contains(question, "mute") {
		review.Status.Reason = question
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The server tells if it gets none.
}

const pluginNamespaces = `
{apiVersion: v1, kind: Namespace, metadata: {name: plain}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: open, annotations: {scheduler.alpha.kubernetes.io/defaultTolerations: "", scheduler.alpha.kubernetes.io/tolerationsWhitelist: "[]"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: own, annotations: {
  scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key":"gpu","value":"a","effect":"NoExecute","tolerationSeconds":60}]',
  scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"gpu","operator":"Exists","effect":"NoExecute","tolerationSeconds":90},{"key":"shared","value":"x"}]'}}}`

var pluginPods = []string{
	`spec: {containers: [{name: a, image: good}]}`,
	`spec: {containers: [{name: a, image: good, resources: {requests: {cpu: 1}}}]}`,
	`spec: {containers: [{name: a, image: good}], initContainers: [{name: b, image: bad}]}`,
	`spec: {containers: [{name: a, image: bad-mute}]}`,
	`spec: {containers: [{name: a, image: crash}]}`,
	`{metadata: {annotations: {a.image-policy.k8s.io/ticket: "1", other: "2"}}, spec: {containers: [{name: a, image: bad}]}}`,
	`spec: {containers: [{name: a, image: good}], tolerations: [{operator: Exists}]}`,
	`spec: {containers: [{name: a, image: good}], tolerations: [{key: shared, value: x}, {key: shared, value: x, effect: NoSchedule}]}`,
	`spec: {containers: [{name: a, image: good}], tolerations: [{key: gpu, operator: Exists, effect: NoExecute, tolerationSeconds: 80}]}`,
	`spec: {containers: [{name: a, image: good}], tolerations: [{key: gpu, value: a, effect: NoExecute, tolerationSeconds: 100}]}`,
	`spec: {containers: [{name: a, image: good}], tolerations: [{key: gpu, value: a, effect: NoExecute}]}`,
}

// pluginAnswers creates each Pod in each namespace, and changes those that are admitted.
func pluginAnswers(t *testing.T, plane *harness.Plane) (answers []string) {
	plane.KubectlWith(pluginNamespaces, "create", "--validate=false", "-f", "-")
	client := harness.Must(kubernetes.NewForConfig(plane.Config))(t)
	note := func(what string, pod *corev1.Pod, err error) {
		if status, refused := err.(apierrors.APIStatus); refused { //nolint:errorlint // The client doesn't wrap it.
			answers = append(answers, fmt.Sprintln(what, status.Status().Code, status.Status().Reason, err))
			return
		}
		harness.Check(t, err)
		// The ServiceAccount plugin is on by default, so its name shows whether --admission-control has left it out.
		answers = append(answers, fmt.Sprintln(what, pod.Spec.ServiceAccountName, pod.Annotations, string(harness.Must(json.Marshal(pod.Spec.Tolerations))(t))))
	}
	for _, namespace := range []string{"plain", "open", "own"} {
		pods := client.CoreV1().Pods(namespace)
		for i, text := range pluginPods {
			pod, name := &corev1.Pod{}, fmt.Sprint("p", i)
			harness.Check(t, yaml.Unmarshal([]byte(text), pod))
			pod.Name = name
			pod, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
			if note(namespace+" "+text, pod, err); err != nil {
				continue
			}
			for _, change := range [][]string{
				{`[{"op":"replace","path":"/spec/containers/0/image","value":"bad"}]`},
				{`[{"op":"add","path":"/spec/tolerations","value":[{"key":"other","operator":"Exists"}]}]`},
				{`[{"op":"add","path":"/spec/ephemeralContainers","value":[{"name":"debug","image":"bad"}]}]`, "ephemeralcontainers"},
			} {
				if i == 0 || !strings.Contains(change[0], "tolerations") { // Others would lose a toleration, which validation refuses.
					pod, err := pods.Patch(t.Context(), name, types.JSONPatchType, []byte(change[0]), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, change[1:]...)
					note(namespace+" "+name+" "+change[0], pod, err)
				}
			}
		}
	}
	return answers
}

func TestImageAndTolerationPluginsEqualTheReference(t *testing.T) {
	harness.AtLiveLevels(t, func(t *testing.T) {
		judge := httptest.NewServer(http.HandlerFunc(judgeImages))
		defer judge.Close()
		kubeconfig := fileWith(t, `{clusters: [{name: c, cluster: {server: "`+judge.URL+`"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`)
		// One level has the webhook fail open, and the other closed.
		config := fileWith(t, fmt.Sprintf(`apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins: [
  {name: ImagePolicyWebhook, configuration: {imagePolicy: {kubeConfigFile: %q, defaultAllow: %t}}},
  {name: PodTolerationRestriction, configuration: {apiVersion: podtolerationrestriction.admission.k8s.io/v1alpha1, kind: Configuration,
    default: [{key: shared, operator: Exists}], whitelist: [{key: shared, operator: Exists}, {key: node.kubernetes.io/memory-pressure, operator: Exists}]}}]`,
			kubeconfig, harness.Level()%2 == 0))
		flags := []string{
			"--authorization-mode=RBAC", "--admission-control=PodTolerationRestriction,ImagePolicyWebhook", "--admission-control-config-file=" + config,
			"--runtime-config=imagepolicy.k8s.io/v1alpha1=true",
		}
		want, got := pluginAnswers(t, harness.StartReference(t, flags...)), pluginAnswers(t, harness.StartKeelson(t, flags...))
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				t.Errorf("\n got %swant %s", got[i], want[i])
			}
		}
		if t.Logf("%d answers", len(want)); len(got) != len(want) {
			t.Errorf("got %d answers", len(got))
		}
	})
}
