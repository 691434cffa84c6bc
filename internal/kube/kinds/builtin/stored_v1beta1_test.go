package builtin

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/api/discovery/v1beta1"

	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

func TestEndpointSlicesOfV1beta1Open(t *testing.T) {
	old := &v1beta1.EndpointSlice{Endpoints: []v1beta1.Endpoint{
		{NodeName: new("n"), Topology: map[string]string{corev1.LabelHostname: "n", corev1.LabelTopologyZone: "a"}},
		{NodeName: new("n"), Topology: map[string]string{corev1.LabelHostname: "other", "rack": "7"}},
	}}
	want := []discoveryv1.Endpoint{
		{NodeName: new("n"), Zone: new("a")},
		{NodeName: new("n"), DeprecatedTopology: map[string]string{corev1.LabelHostname: "other", "rack": "7"}},
	}
	old.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind("EndpointSlice"))
	value, err := codec.Encode(old, codec.Protobuf)
	if err != nil {
		t.Fatal(err)
	}
	r := withV1beta1(endpointSlices(), upgradeEndpointSlice)
	stored, _, err := codec.DecodeStored(value, r)
	if err != nil {
		t.Fatal(err)
	}
	got, err := r.In(t.Context(), stored, r.Stored())
	if err != nil || !reflect.DeepEqual(got.(*endpointSlice).Endpoints, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
