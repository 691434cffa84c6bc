package auth_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	resourcev1client "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func TestARecountAddsThePodsAndTheClaimsOfAnExtendedResource(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		const gpu = "example.com/gpu"
		config := servertest.StartWithControllers(t, housekeeping.All(), "--disable-admission-plugins=ServiceAccount")
		core, devices := must.Get(corev1client.NewForConfig(config)), must.Get(resourcev1client.NewForConfig(config))
		named, create := metav1.ObjectMeta{Name: "a"}, metav1.CreateOptions{}
		must.Get(devices.DeviceClasses().Create(t.Context(), &resourcev1.DeviceClass{ObjectMeta: named, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(gpu)}}, create))
		must.Get(devices.ResourceClaims("default").Create(t.Context(), &resourcev1.ResourceClaim{ObjectMeta: named, Spec: resourcev1.ResourceClaimSpec{
			Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "a", Count: 3}}}},
		}}, create))
		must.Get(core.Pods("default").Create(t.Context(), &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "c", Image: "i", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: resource.MustParse("2")}}}},
		}}, create))
		quotas := core.ResourceQuotas("default")
		must.Get(quotas.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: named, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests." + gpu: resource.MustParse("9")}}}, create))

		var used resource.Quantity
		must.Do(wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (counted bool, _ error) {
			used, counted = must.Get(quotas.Get(ctx, "a", metav1.GetOptions{})).Status.Used["requests."+gpu]
			return counted, nil
		}))
		if used.Value() != 5 {
			t.Errorf("%s are used, want 5", &used)
		}
	}, 36)
}
