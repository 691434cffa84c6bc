//go:build slow

package builtin_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestSystemPriorityClassesStay(t *testing.T) {
	classes := must(kubernetes.NewForConfig(servertest.Start(t))).SchedulingV1().PriorityClasses()
	if err := classes.Delete(t.Context(), "system-node-critical", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("delete: %v", err)
	}
}
