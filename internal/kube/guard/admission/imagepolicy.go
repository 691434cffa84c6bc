package admission

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/webhookhealth"
)

const (
	// imagePolicyDomain marks the annotations that the webhook is shown, and those that it adds to the audit event.
	imagePolicyDomain = ".image-policy.k8s.io/"
	imageAuditPrefix  = "imagepolicywebhook" + imagePolicyDomain
	maxImageVerdicts  = 1024
)

type imagePolicyFile struct {
	Policy struct {
		KubeConfigFile string `json:"kubeConfigFile"`
		AllowTTL       int64  `json:"allowTTL"`
		DenyTTL        int64  `json:"denyTTL"`
		RetryBackoff   int64  `json:"retryBackoff"`
		DefaultAllow   bool   `json:"defaultAllow"`
	} `json:"imagePolicy"`
}

// An imagePolicy asks a webhook whether a Pod's images may run, and remembers its verdicts for a while.
type imagePolicy struct {
	remote            *webhook.GenericWebhook
	verdicts          *cache.LRUExpireCache
	allowTTL, denyTTL time.Duration
	failsOpen         bool
}

func parseImagePolicy(document []byte, locate func(string) string, warn configfile.Warn) (*imagePolicy, error) {
	file, err := decodeLeniently[imagePolicyFile](document, warn)
	if err != nil {
		return nil, err
	}
	given := file.Policy
	allowTTL, allowErr := imagePolicyDuration("allowTTL", given.AllowTTL, time.Second, 300, 1800)
	denyTTL, denyErr := imagePolicyDuration("denyTTL", given.DenyTTL, time.Second, 30, 1800)
	backoff, backoffErr := imagePolicyDuration("retryBackoff", given.RetryBackoff, time.Millisecond, 500, 300_000)
	if err := cmp.Or(allowErr, denyErr, backoffErr); err != nil {
		return nil, err
	}
	if given.KubeConfigFile == "" {
		return nil, errors.New("imagePolicy.kubeConfigFile: Required value")
	}
	client, err := configfile.Webhook(locate(given.KubeConfigFile), nil)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := imagepolicyv1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	remote, err := webhook.NewGenericWebhook(scheme, serializer.NewCodecFactory(scheme), client,
		[]schema.GroupVersion{imagepolicyv1alpha1.SchemeGroupVersion}, webhook.DefaultRetryBackoffWithInitialDelay(backoff))
	return &imagePolicy{remote, cache.NewLRUExpireCache(maxImageVerdicts), allowTTL, denyTTL, given.DefaultAllow}, err
}

// imagePolicyDuration reads a count of units, in which 0 stands for the usual one and -1 for none.
func imagePolicyDuration(name string, count int64, unit time.Duration, usual, most int64) (time.Duration, error) {
	if count < -1 || count > most {
		return 0, fmt.Errorf("imagePolicy.%s: %d is not between -1 and %d", name, count, most)
	}
	return time.Duration(max(cmp.Or(count, usual), 0)) * unit, nil
}

func imagePolicyWebhook(s *server) plugin {
	if s.imagePolicy == nil {
		return plugin{err: errors.New("no config specified: give it one in --admission-control-config-file")}
	}
	return plugin{validate: []step{s.imagePolicy.admit}}
}

func (p *imagePolicy) admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	question, relevant := imageQuestion(a)
	if !relevant {
		return nil
	}
	verdict, err := p.ask(ctx, question)
	switch {
	case err != nil && p.failsOpen:
		webhookhealth.Note("ImagePolicyWebhook", webhookhealth.Open, err)
		return a.AddAnnotation(imageAuditPrefix+"failed-open", "true")
	case err != nil:
		webhookhealth.Note("ImagePolicyWebhook", webhookhealth.Closed, err)
		return admission.NewForbidden(a, err)
	}
	for key, value := range verdict.AuditAnnotations {
		_ = a.AddAnnotation(imageAuditPrefix+key, value) // A malformed key doesn't change the verdict.
	}
	switch {
	case verdict.Allowed:
		return nil
	case verdict.Reason == "":
		return admission.NewForbidden(a, errors.New("one or more images rejected by webhook backend"))
	default:
		return admission.NewForbidden(a, errors.New("image policy webhook backend denied one or more images: "+verdict.Reason))
	}
}

func imageQuestion(a admission.Attributes) (question imagepolicyv1alpha1.ImageReviewSpec, relevant bool) {
	pod, isPod := a.GetObject().(*corev1.Pod)
	if !isPod {
		return question, false
	}
	switch a.GetSubresource() {
	case "":
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			question.Containers = append(question.Containers, imagepolicyv1alpha1.ImageReviewContainerSpec{Image: c.Image})
		}
	case "ephemeralcontainers":
		for _, c := range pod.Spec.EphemeralContainers {
			question.Containers = append(question.Containers, imagepolicyv1alpha1.ImageReviewContainerSpec{Image: c.Image})
		}
	default:
		return question, false
	}
	question.Namespace, question.Annotations = a.GetNamespace(), map[string]string{}
	for key, value := range pod.Annotations {
		if strings.Contains(key, imagePolicyDomain) {
			question.Annotations[key] = value
		}
	}
	return question, true
}

func (p *imagePolicy) ask(ctx context.Context, question imagepolicyv1alpha1.ImageReviewSpec) (none imagepolicyv1alpha1.ImageReviewStatus, err error) {
	text, err := json.Marshal(question)
	if err != nil {
		return none, err
	}
	key := sha256.Sum256(text)
	if known, found := p.verdicts.Get(key); found {
		return known.(imagepolicyv1alpha1.ImageReviewStatus), nil
	}
	review := &imagepolicyv1alpha1.ImageReview{Spec: question}
	result := p.remote.WithExponentialBackoff(ctx, func() rest.Result { return p.remote.RestClient.Post().Body(review).Do(ctx) })
	if err := result.Into(review); err != nil {
		return none, err
	}
	ttl := p.denyTTL
	if review.Status.Allowed {
		ttl = p.allowTTL
	}
	if ttl > 0 {
		p.verdicts.Add(key, review.Status, ttl)
	}
	return review.Status, nil
}
