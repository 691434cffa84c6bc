package keelsontest_test

import (
	"context"
	"encoding/json"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/keelsontest"
)

func TestWithAPILevel(t *testing.T) {
	t.Parallel()
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(keelsontest.Start(t, keelsontest.WithAPILevel("1.35"))))
	if err != nil {
		t.Fatal(err)
	}
	var version struct{ Minor string }
	answer, err := client.Get().AbsPath("/version").DoRaw(context.Background())
	if err != nil || json.Unmarshal(answer, &version) != nil || version.Minor != "35" {
		t.Errorf("got %s, %v", answer, err)
	}
}
