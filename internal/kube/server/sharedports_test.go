package server_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func TestAPatchThatAddsASecondProtocolToAPortGetsAWarning(t *testing.T) {
	core := must.Get(kubernetes.NewForConfig(servertest.Start(t))).CoreV1()
	must.Get(core.Services("default").Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "names"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "udp", Port: 53, Protocol: "UDP"}}},
	}, metav1.CreateOptions{}))
	for patch, warns := range map[string]bool{ // As kubectl and Helm make them.
		`{"spec":{"$setElementOrder/ports":[{"port":53},{"port":53}],"ports":[{"name":"tcp","port":53,"protocol":"TCP"}]}}`: true,
		`{"spec":{"$setElementOrder/ports":[{"port":54},{"port":53}],"ports":[{"name":"tcp","port":54,"protocol":"TCP"}]}}`: false,
	} {
		result := core.RESTClient().Patch(types.StrategicMergePatchType).Namespace("default").Resource("services").Name("names").
			Param("dryRun", "All").Body([]byte(patch)).Do(t.Context())
		must.Do(result.Error())
		if got := result.Warnings(); (len(got) == 1 && strings.Contains(got[0].Text, "port 53 twice")) != warns {
			t.Errorf("%s: got %v", patch, got)
		}
	}
}
