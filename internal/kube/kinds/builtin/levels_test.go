package builtin_test

import (
	"fmt"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

// What a lower level stored must stay writable at the newest, although no create could store it there.
func TestRaisingTheLevelStrandsNoObject(t *testing.T) {
	const container = `{name: c, image: i}`
	stored := map[string]string{
		"Service":       `{spec: {type: LoadBalancer, clusterIP: 10.96.0.01, clusterIPs: [10.96.0.01], ports: [{port: 1}], externalIPs: [01.1.1.1], loadBalancerSourceRanges: [1.1.1.1/8]}}`,
		"Endpoints":     `{subsets: [{addresses: [{ip: 01.1.1.1}]}]}`,
		"EndpointSlice": `{addressType: IPv4, endpoints: [{addresses: [01.1.1.1]}]}`,
		"NetworkPolicy": `{spec: {ingress: [{from: [{ipBlock: {cidr: 1.1.1.1/8, except: [1.1.1.1/16]}}]}]}}`,
		"Node":          `{spec: {podCIDR: 10.0.0.1/24}}`,
		"Pod":           `{spec: {containers: [` + container + `], hostAliases: [{ip: 01.1.1.1}]}}`,
		"PodTemplate": `{template: {spec: {containers: [` + container + `], volumes: [{name: a, image: {}}],
  initContainers: [{name: d, image: i, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}}`,
	}
	leveltest.At(t, func(t *testing.T) {
		checked := 0
		for _, r := range builtin.Resources(builtin.Config{}) {
			k := r.Stored()
			manifest, ok := stored[k.Kind]
			if !ok {
				continue
			}
			checked++
			old := k.New()
			must.Do(yaml.UnmarshalStrict([]byte(manifest), old))
			k.Default(old)
			var create, update kind.Errors
			k.Validate(&create, kind.Copy(old), nil)
			k.Validate(&update, kind.Copy(old), old)
			if len(create.List) == 0 || len(update.List) > 0 {
				t.Errorf("%s: a create gives %v, and an update %v; want only the create refused", k.Kind, create.List, update.List)
			}
		}
		if checked != len(stored) {
			t.Errorf("found %d of %d kinds", checked, len(stored))
		}
	}, level.Newest)
}

func TestTheDefaultStorageClassInATable(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		storage := kubernetes.NewForConfigOrDie(servertest.Start(t)).StorageV1()
		for _, name := range []string{"b", "a", "c"} { // Either a is the newest default, or it is the first by name.
			meta := metav1.ObjectMeta{Name: name, Annotations: map[string]string{kind.DefaultStorageClassKeys[0]: fmt.Sprint(name != "c")}}
			must.Get(storage.StorageClasses().Create(t.Context(), &storagev1.StorageClass{ObjectMeta: meta, Provisioner: "p"}, metav1.CreateOptions{}))
		}
		var names []any
		for _, path := range []string{"storageclasses", "storageclasses/a"} {
			answer := must.Get(storage.RESTClient().Get().Suffix(path).SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(t.Context()))
			for _, row := range decode[metav1.Table](answer).Rows {
				names = append(names, row.Cells[0])
			}
		}
		if got, want := fmt.Sprint(names), level.Since(37, "[a (default) b c a]", "[a (default) b (default) c a (default)]"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}, 36, 37)
}

func TestPodCertificatesCanBeSwitchedOff(t *testing.T) {
	leveltest.With(t, level.Choice{Level: 37, Switched: map[string]bool{"PodCertificateRequest": false}}, func(t *testing.T) {
		client := kubernetes.NewForConfigOrDie(servertest.Start(t, "--feature-gates=PodCertificateRequest=false"))
		if _, err := client.CertificatesV1().PodCertificateRequests("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("got %v, want a 404", err)
		}
	})
}
