package admission_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/quota"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
)

// What each plugin does is tested by the scripts in auth/authtest.

func TestChoiceOfPlugins(t *testing.T) {
	for _, c := range []struct {
		cfg  admission.Config
		want string
	}{
		{admission.Config{}, `namespaces "nowhere" not found`},
		{admission.Config{Disable: []string{"NamespaceLifecycle"}}, "<nil>"},
		{admission.Config{Disable: []string{"Priorty"}}, "is unknown"},
		{admission.Config{Enable: []string{"ImagePolicyWebhook"}}, "no config specified"},
		{admission.Config{NoDefaults: true}, "<nil>"},
		{admission.Config{NoDefaults: true, Enable: []string{"NamespaceExists"}}, `namespaces "nowhere" not found`},
		{admission.Config{Enable: []string{"Priority"}, Disable: []string{"Priority"}}, "both enabled and disabled"},
	} {
		api := registrytest.Start(t, builtin.Resources(builtin.Config{})...)
		chain, err := admission.New(c.cfg, admission.Parts{API: api, Quotas: quota.NewKeeper(api)})
		if err == nil {
			api.SetAdmission(chain)
			ref := kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: "nowhere", Admit: true}
			_, err = api.Create(t.Context(), ref, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("enable %v, disable %v: got %v, want %s", c.cfg.Enable, c.cfg.Disable, err, c.want)
		}
	}
}

func TestClusterIPResolver(t *testing.T) {
	api := registrytest.Start(t, builtin.Resources(builtin.Config{})...)
	if err := builtin.Bootstrap(t.Context(), api, builtin.Config{}); err != nil {
		t.Fatal(err)
	}
	for name, spec := range map[string]corev1.ServiceSpec{
		"headless": {ClusterIP: corev1.ClusterIPNone},
		"external": {Type: corev1.ServiceTypeExternalName, ExternalName: "hook.example.com"},
	} {
		ref := kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: "default"}
		if _, err := api.Create(t.Context(), ref, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}); err != nil {
			t.Fatal(err)
		}
	}
	resolver := admission.ClusterIPResolver(api)
	for _, c := range []struct {
		service string
		port    int32
		want    string
	}{
		{"kubernetes", 443, "https://10.96.0.1:443"},
		{"kubernetes", 8443, "no service port 8443"},
		{"external", 8443, "https://hook.example.com:8443"},
		{"headless", 443, "cannot route"},
		{"missing", 443, "not found"},
	} {
		if got := fmt.Sprint(resolver.ResolveEndpoint("default", c.service, c.port)); !strings.Contains(got, c.want) {
			t.Errorf("%s:%d: got %s, want %s", c.service, c.port, got, c.want)
		}
	}
}
