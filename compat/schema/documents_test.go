package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/compat/harness"
)

type object = map[string]any

const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

func fetch(t *testing.T, p *harness.Plane, path, accept string) (doc object) {
	t.Helper()
	client, err := rest.HTTPClientFor(p.Config)
	if err != nil {
		t.Fatal(err)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.Config.Host+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Accept", accept)
	answer, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	if err != nil || json.Unmarshal(body, &doc) != nil {
		return object{"failure": answer.Status}
	}
	return doc
}

// differences lists where two JSON values part.
func differences(at string, got, want any) (found []string) {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	gotFields, _ := got.(object)
	if wantFields, ok := want.(object); ok && gotFields != nil {
		names := slices.AppendSeq(slices.Collect(maps.Keys(gotFields)), maps.Keys(wantFields))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			found = append(found, differences(at+" "+name, gotFields[name], wantFields[name])...)
		}
		return found
	}
	gotItems, _ := got.([]any)
	if wantItems, ok := want.([]any); ok && len(gotItems) == len(wantItems) && gotItems != nil {
		for i := range wantItems {
			found = append(found, differences(fmt.Sprint(at, " ", i), gotItems[i], wantItems[i])...)
		}
		return found
	}
	return []string{fmt.Sprintf("%s\n\t got %.200s\n\twant %.200s", at, fmt.Sprint(got), fmt.Sprint(want))}
}

// settle removes what differs on purpose, or between two runs of the reference itself.
func settle(doc object) object {
	delete(doc, "serverAddressByClientCIDRs")
	if resources, ok := doc["resources"].([]any); ok {
		parent := func(r any) string { return strings.Split(r.(object)["name"].(string), "/")[0] }
		slices.SortStableFunc(resources, func(a, b any) int { return cmp.Compare(parent(a), parent(b)) })
	}
	return doc
}

func TestDocumentsEqualTheReferences(t *testing.T) { harness.AtLiveLevels(t, compareDocuments) }

func compareDocuments(t *testing.T) {
	everyKeyword, err := os.ReadFile("../differ/testdata/definitions/gizmos.yaml")
	if err != nil {
		t.Fatal(err)
	}
	keelson, reference := harness.StartKeelson(t), harness.StartReference(t)
	for _, m := range harness.Platform(t) {
		if strings.HasSuffix(m.Name, "-crds") {
			for _, p := range []*harness.Plane{keelson, reference} {
				p.KubectlWith(m.YAML, "apply", "--server-side", "-f", "-")
			}
		}
	}
	for _, p := range []*harness.Plane{keelson, reference} {
		p.KubectlWith(string(everyKeyword), "create", "--validate=false", "-f", "-")
	}
	// The reference publishes a CRD some time after it is established.
	published := time.Now().Add(2 * time.Minute)
	compare := func(path, accept string, reduce func(object) object) {
		t.Helper()
		for {
			found := differences(path, reduce(fetch(t, keelson, path, accept)), reduce(fetch(t, reference, path, accept)))
			if found == nil {
				return
			}
			if time.Now().After(published) {
				t.Errorf("%d differences, the first of them:\n%s", len(found), strings.Join(found[:min(len(found), 10)], "\n"))
				return
			}
			time.Sleep(500 * time.Millisecond)
		}
	}

	compare("/api", aggregated, settle)
	compare("/apis", aggregated, settle)
	compare("/openapi/v2", "application/json", settle)
	compare("/openapi/v3", "application/json", func(index object) object {
		paths, _ := index["paths"].(object)
		for name := range paths {
			paths[name] = "any hash"
		}
		return index
	})
	for name := range fetch(t, reference, "/openapi/v3", "application/json")["paths"].(object) {
		compare("/openapi/v3/"+name, "application/json", settle)
		if strings.HasPrefix(name, "api") {
			compare("/"+name, "application/json", settle)
		}
	}
}
