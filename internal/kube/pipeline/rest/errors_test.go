package rest_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestARefusalDoesNotEchoAHugeInput(t *testing.T) {
	ctx, maps := t.Context(), kubernetes.NewForConfigOrDie(servertest.Start(t)).CoreV1().ConfigMaps("default")
	if _, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	huge, badKeys := strings.Repeat("x", 1<<20), map[string]string{}
	for i := range 400 {
		badKeys[huge[:2000+i]] = ""
	}
	_, renamed := maps.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"name":"`+huge+`"}}`), metav1.PatchOptions{})
	_, invalid := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Data: badKeys}, metav1.CreateOptions{})
	for reason, err := range map[metav1.StatusReason]error{
		metav1.StatusReasonBadRequest: renamed,
		metav1.StatusReasonInvalid:    invalid,
		metav1.StatusReasonConflict:   maps.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions(huge)),
	} {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok || refusal.ErrStatus.Reason != reason || refusal.ErrStatus.Size() > 200<<10 {
			t.Errorf("want a short %s, got %.200v", reason, err)
		}
	}
}
