// Package crd_test compares custom resources on Keelson and on kube-apiserver.
package crd_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/kinds/crd"
	"github.com/keelson/keelson/internal/kube/kinds/crd/crdtest"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// The main module holds Keelson to the same scripts. With -rewrite, this records their answers.
func TestTheReferenceGivesTheScriptsAnswers(t *testing.T) {
	crdtest.Run(t, harness.StartReference(t).Config, "../../internal/kube/kinds/crd/testdata", time.Second)
}

func TestPlatformCRDs(t *testing.T) {
	etcd := harness.StartEtcd(t, "--unsafe-no-fsync")
	reference := harness.StartAPIServer(t, []string{harness.Reference(t, "kube-apiserver")}, etcd.URL)
	keelson := harness.StartKeelson(t)
	for _, manifest := range harness.Platform(t) {
		if strings.Contains(manifest.Name, "-crds") {
			reference.KubectlWith(manifest.YAML, "apply", "--server-side", "--validate=false", "-f", "-")
			keelson.KubectlWith(manifest.YAML, "apply", "--server-side", "--validate=false", "-f", "-")
		}
	}
	var want []settled
	harness.Eventually(t, "the reference has set its conditions", func() error {
		want = listCRDs(t, reference)
		for _, s := range want {
			awaitsApproval := apihelpers.IsProtectedCommunityGroup(s.CRD.Spec.Group) && s.Conditions["KubernetesAPIApprovalPolicyConformant"] == ""
			if !strings.HasPrefix(s.Conditions["Established"], "True") || awaitsApproval {
				return fmt.Errorf("%s has %v", s.CRD.Name, s.Conditions)
			}
		}
		return nil
	})
	t.Run("are stored alike", func(t *testing.T) { expectSame(t, want, listCRDs(t, keelson)) })

	t.Run("open on either server", func(t *testing.T) {
		const folder = "/registry/apiextensions.k8s.io/customresourcedefinitions/"
		store, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.URL}})
		harness.Check(t, err)
		t.Cleanup(func() { harness.Check(t, store.Close()) })
		theirs, err := store.Get(t.Context(), folder, clientv3.WithPrefix())
		harness.Check(t, err)
		resource := crd.New(crd.Config{}).Resource()
		for _, kv := range theirs.Kvs {
			obj, _, err := codec.DecodeStored(kv.Value, resource)
			harness.Check(t, err)
			obj, err = resource.In(t.Context(), obj, resource.Stored())
			harness.Check(t, err)
			ours, err := codec.Encode(obj, codec.Protobuf)
			harness.Check(t, err)
			_, err = store.Put(t.Context(), string(kv.Key), string(ours))
			harness.Check(t, err)
		}
		reference.Restart()
		expectSame(t, want, listCRDs(t, reference))
	})
}

// listCRDs returns a plane's CRDs without their times and identities, and with unordered lists as maps.
func listCRDs(t *testing.T, plane *harness.Plane) (crds []settled) {
	var list apiextv1.CustomResourceDefinitionList
	harness.Check(t, json.Unmarshal([]byte(plane.Kubectl("get", "--raw", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")), &list))
	for _, obj := range list.Items {
		s := settled{Conditions: map[string]string{}, Managers: map[string]string{}}
		for _, c := range obj.Status.Conditions {
			s.Conditions[string(c.Type)] = strings.Join([]string{string(c.Status), c.Reason, c.Message}, " ")
		}
		for _, m := range obj.ManagedFields {
			s.Managers[m.Manager+" "+string(m.Operation)+" "+m.Subresource] = m.FieldsV1.String()
		}
		obj.Status.Conditions, obj.ManagedFields = nil, nil
		obj.UID, obj.ResourceVersion, obj.CreationTimestamp = "", "", metav1.Time{}
		s.CRD = obj
		crds = append(crds, s)
	}
	return crds
}

type settled struct {
	CRD                  apiextv1.CustomResourceDefinition
	Conditions, Managers map[string]string
}

func expectSame(t *testing.T, want, got []settled) {
	if len(want) == 0 || len(got) != len(want) {
		t.Fatalf("got %d CRDs, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(want[i], got[i]) {
			t.Errorf("%s differs (-want +got):\n%s", want[i].CRD.Name, cmp.Diff(want[i], got[i]))
		}
	}
}
