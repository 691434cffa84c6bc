package migrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/input"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/datalevel"
	"github.com/keelson/keelson/internal/snapshot"
)

const (
	crdFolder = "apiextensions.k8s.io/customresourcedefinitions"
	// maxExamples is how many keys are named for one finding.
	maxExamples = 3
)

// leftovers are folders that kube-apiserver doesn't serve either.
var leftovers = []string{"podsecuritypolicy", "podpresets"}

// A scan goes through a snapshot once. Objects with the same trouble make one finding.
type scan struct {
	prefix   string
	builtin  map[string]*kind.Resource
	keys     *encryption.Keys
	index    *regexp.Regexp
	troubles map[trouble]*tally
	// Objects come in no useful order, so custom ones are counted by folder and matched with their CRDs at the end.
	defined map[string]bool
	custom  map[string]*tally
	objects int
}

type trouble struct {
	text     string
	obstacle bool
}

type tally struct {
	count    int
	examples []string
}

func count[K comparable](tallies map[K]*tally, under K, key string) {
	if tallies[under] == nil {
		tallies[under] = &tally{}
	}
	t := tallies[under]
	if t.count++; t.count <= maxExamples {
		t.examples = append(t.examples, key)
	}
}

func (t *tally) String() string {
	if t.count > maxExamples {
		return fmt.Sprintf("%q and %d more", t.examples, t.count-maxExamples)
	}
	return fmt.Sprintf("%q", t.examples)
}

func checkObjects(ctx context.Context, cfg Config, file *snapshot.File, prefix string, keys *encryption.Keys) (*findings, error) {
	s := &scan{
		prefix: prefix, keys: keys, builtin: map[string]*kind.Resource{}, index: regexp.MustCompile(`\[\d+\]`),
		troubles: map[trouble]*tally{}, defined: map[string]bool{}, custom: map[string]*tally{},
	}
	for _, resource := range server.DefaultCatalog().Resources {
		if resource.Stored().Answer == nil {
			s.builtin[resource.Prefix] = resource
		}
	}
	err := file.Current(func(kv *mvccpb.KeyValue) error {
		if name, ours := strings.CutPrefix(string(kv.Key), s.prefix); ours && name != datalevel.Key {
			s.objects++
			s.visit(ctx, name, kv.Value)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	if s.objects == 0 {
		return &findings{
			title: fmt.Sprintf("%s, at revision %d", cfg.Snapshot, file.Revision()),
			notes: []string{fmt.Sprintf("it holds no Kubernetes data below %s, and moves as it is; if that surprises you, check the snapshot and --etcd-prefix", s.prefix)},
		}, nil
	}
	return s.findings(fmt.Sprintf("%d objects in %s, at revision %d and API level %s", s.objects, cfg.Snapshot, file.Revision(), level.Served())), nil
}

func (s *scan) visit(ctx context.Context, name string, stored []byte) {
	first, rest, _ := strings.Cut(name, "/")
	second, _, _ := strings.Cut(rest, "/")
	folder := first + "/" + second
	if folder == crdFolder {
		plural, group, _ := strings.Cut(path.Base(name), ".")
		s.defined[group+"/"+plural] = true
	}
	switch resource := cmp.Or(s.builtin[first], s.builtin[folder]); {
	case resource != nil:
		if plain, ok := s.decrypt(ctx, resource.Stored().GroupResource(), name, stored); ok {
			s.visitBuiltin(ctx, resource, name, plain)
		}
	case first == "peerserverleases": // Each expires once its kube-apiserver has stopped.
	case strings.Contains(first, "."): // A CRD's group has a dot, and no folder of an alpha or beta kind has.
		count(s.custom, folder, name)
		if plain, ok := s.decrypt(ctx, schema.GroupResource{Group: first, Resource: second}, name, stored); ok && !json.Valid(plain) {
			count(s.troubles, trouble{"custom objects that aren't stored as JSON can't be read", true}, name)
		} else if ok && input.CheckDepth(plain) != nil {
			count(s.troubles, trouble{fmt.Sprintf("custom objects that are nested more than %d deep can't be changed", input.MaxDepth), true}, name)
		}
	case slices.ContainsFunc(level.Served().Resources(), func(r schema.GroupVersionResource) bool { return r.Resource == first }):
		count(s.troubles, trouble{fmt.Sprintf("%q are served at %s only if their feature gate is on: check with the API server's manifest, and switch it on there", first, level.Served()), true}, name)
	default:
		obstacle := !slices.Contains(leftovers, first) && (bytes.HasPrefix(stored, []byte("k8s")) || bytes.Contains(stored, []byte(`"apiVersion"`)))
		count(s.troubles, trouble{fmt.Sprintf("%q is no resource that Keelson serves; its keys stay in the store", first), obstacle}, name)
	}
}

func (s *scan) decrypt(ctx context.Context, resource schema.GroupResource, name string, stored []byte) (plain []byte, ok bool) {
	if !bytes.HasPrefix(stored, []byte("k8s:enc:")) {
		return stored, true
	}
	if s.keys == nil {
		count(s.troubles, trouble{"encrypted objects were not looked into: give --encryption-provider-config", false}, name)
		return nil, false
	}
	if transformer := s.keys.For(resource); transformer != nil {
		if plain, _, err := transformer.TransformFromStorage(ctx, stored, value.DefaultContext(s.prefix+name)); err == nil {
			return plain, true
		}
	}
	count(s.troubles, trouble{"no key of --encryption-provider-config opens these " + resource.String(), true}, name)
	return nil, false
}

func (s *scan) visitBuiltin(ctx context.Context, resource *kind.Resource, name string, plain []byte) {
	what := resource.Stored().GroupResource().String()
	item, err := codec.Identify(plain, resource)
	if err != nil {
		count(s.troubles, trouble{fmt.Sprintf("%s can't be read: %v", what, err), true}, name)
		return
	}
	obj, err := item.Decode()
	var lost, gated []string
	if err == nil && resource.AfterRead != nil {
		resource.AfterRead(obj.(kind.Object))
	}
	if err == nil {
		lost, err = item.Kind.Normalize(obj.(kind.Object))
	}
	if err == nil {
		gated, err = droppedAtNextWrite(ctx, item.Kind, obj.(kind.Object))
	}
	if err != nil { // The decoder's words could quote the object.
		count(s.troubles, trouble{what + " are damaged", true}, name)
	}
	for i, field := range lost {
		lost[i] = s.index.ReplaceAllString(field, "[]")
	}
	lost = append(lost, gated...)
	slices.Sort(lost)
	for _, field := range slices.Compact(lost) {
		count(s.troubles, trouble{fmt.Sprintf("%s would lose %s, which %s lacks or switches off", what, field, level.Served()), true}, name)
	}
}

func (s *scan) findings(title string) *findings {
	for folder, objects := range s.custom {
		if !s.defined[folder] {
			s.troubles[trouble{fmt.Sprintf("%q has no CRD, so no server serves it; its keys stay in the store", folder), false}] = objects
		}
	}
	f := &findings{title: title}
	for _, t := range slices.SortedFunc(maps.Keys(s.troubles), func(a, b trouble) int { return cmp.Compare(a.text, b.text) }) {
		line := fmt.Sprintf("%s: %s", t.text, s.troubles[t])
		if t.obstacle {
			f.obstacles = append(f.obstacles, line)
		} else {
			f.notes = append(f.notes, line)
		}
	}
	return f
}
