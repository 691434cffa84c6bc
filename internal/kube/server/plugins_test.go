package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"

	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/must"
)

// startWithPlugin runs that plugin alone.
func startWithPlugin(t *testing.T, plugin, file string) *cluster {
	return startCluster(t, func(_ *cluster, cfg *server.Config) {
		cfg.Admission.NoDefaults, cfg.Admission.Enable, cfg.Admission.File = true, []string{plugin}, writeFile(t, file)
	})
}

func createPod(namespace, image, container, spec string) string {
	return `POST /api/v1/namespaces/` + namespace + `/pods {"metadata":{"generateName":"p"},"spec":{"containers":[{"name":"c","image":"` + image + `"` + container + `}]` + spec + `}}`
}

func TestImagePolicyWebhook(t *testing.T) {
	var asked atomic.Int32
	judge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked.Add(1)
		var review imagepolicyv1alpha1.ImageReview
		must.Do(json.NewDecoder(req.Body).Decode(&review))
		images := fmt.Sprint(review.Spec.Containers)
		if strings.Contains(images, "crash") {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		review.Status = imagepolicyv1alpha1.ImageReviewStatus{Allowed: !strings.Contains(images, "bad"), Reason: images}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer judge.Close()
	kubeconfig := writeFile(t, `{clusters: [{name: c, cluster: {server: "`+judge.URL+`"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`)
	for failsOpen, onCrash := range map[bool]string{false: `^403 `, true: `^201 `} {
		c := startWithPlugin(t, "ImagePolicyWebhook", fmt.Sprintf("imagePolicy: {kubeConfigFile: %q, defaultAllow: %t, denyTTL: -1, stray: 1}", kubeconfig, failsOpen))
		asked.Store(0)
		for range 2 {
			c.want(createPod("default", "good", "", ""), `^201 `)
			c.want(createPod("default", "good", "", `,"initContainers":[{"name":"i","image":"bad"}]`), `^403 .*backend denied one or more images: \[\{good\} \{bad\}\]`)
		}
		if asked.Load() != 3 {
			t.Errorf("the webhook was asked %d times: only its consent is to be remembered", asked.Load())
		}
		c.want(createPod("default", "crash", "", ""), onCrash)
	}
}

func TestPodTolerationRestriction(t *testing.T) {
	// Of a repeated plugin the first counts, and an unknown one is passed over.
	c := startWithPlugin(t, "PodTolerationRestriction", `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurityPolicy
- name: PodTolerationRestriction
  configuration:
    apiVersion: podtolerationrestriction.admission.k8s.io/v1alpha1
    kind: Configuration
    default: [{key: shared, operator: Exists}]
    whitelist: [{key: shared, operator: Exists}, {key: node.kubernetes.io/memory-pressure, operator: Exists}]
    stray: 1
- {name: PodTolerationRestriction, path: missing}
---
second: document
`)
	c.want(`POST /api/v1/namespaces {"metadata":{"name":"own","annotations":{"scheduler.alpha.kubernetes.io/defaultTolerations":"",
		"scheduler.alpha.kubernetes.io/tolerationsWhitelist":"[{\"key\":\"gpu\",\"operator\":\"Exists\"}]"}}}`, `^201 `)
	const gpu, burstable = `,"tolerations":[{"key":"gpu","operator":"Exists"}]`, `,"resources":{"requests":{"cpu":"1"}}`
	c.want(createPod("default", "x", "", ""), `^201 .*"tolerations":\[\{"key":"shared","operator":"Exists"\}\]`)
	c.want(createPod("default", "x", burstable, ""), `^201 .*"tolerations":\[\{"key":"shared"[^}]*\},\{"key":"node.kubernetes.io/memory-pressure"`)
	c.want(createPod("default", "x", "", gpu), `^500 .*conflict with its cluster whitelist`)
	c.want(createPod("own", "x", "", gpu), `^201 .*"tolerations":\[\{"key":"gpu","operator":"Exists"\}\]`)
	c.want(createPod("own", "x", burstable, ""), `^500 .*conflict with its namespace whitelist`)
}
