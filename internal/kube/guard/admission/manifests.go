package admission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	manifestnames "k8s.io/apiserver/pkg/admission/plugin/manifest"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

// A manifest is a webhook configuration, policy or binding from a plugin's staticManifestsDir.
// It is in force before the first request, the API doesn't show it, and so nobody can remove it there.
type manifest struct {
	kind.Object
	kind, file string
}

func (m manifest) flaw(err error) error {
	return fmt.Errorf("%s: %s %q: %w", m.file, m.kind, m.GetName(), err)
}

// followManifests returns what use makes of a plugin's manifests, which are sorted by name, or nil if the plugin has no folder.
// A flaw stops the start. Later, it leaves the folder's last good content in force.
func followManifests[T any](s *server, plugin string, use func([]manifest) (T, error), resources ...schema.GroupVersionResource) (func() T, error) {
	folder := s.manifestFolders[plugin]
	if folder == "" {
		return nil, nil
	}
	kinds := each(resources, func(r schema.GroupVersionResource) *kind.Kind { return listers.Find(s.API, r) })
	return configfile.FollowFolder(folder, s.Logger, func(documents []configfile.Document) (none T, err error) {
		var all []manifest
		for _, document := range documents {
			if all, err = addManifests(all, kinds, document); err != nil {
				return none, err
			}
		}
		slices.SortStableFunc(all, func(a, b manifest) int { return cmp.Compare(a.GetName(), b.GetName()) })
		return use(all)
	})
}

// addManifests takes one object or a list of them.
func addManifests(all []manifest, kinds []*kind.Kind, document configfile.Document) ([]manifest, error) {
	var head struct {
		metav1.TypeMeta
		Items []json.RawMessage
	}
	if err := json.Unmarshal(document.JSON, &head); err != nil {
		return nil, fmt.Errorf("%s holds something other than an object", document.File)
	}
	if head.APIVersion == "v1" && head.Kind == "List" {
		for _, item := range head.Items {
			var err error
			if all, err = addManifests(all, kinds, configfile.Document{File: document.File, JSON: item}); err != nil {
				return nil, err
			}
		}
		return all, nil
	}
	i := slices.IndexFunc(kinds, func(k *kind.Kind) bool {
		return head.APIVersion == k.APIVersion() && (head.Kind == k.Kind || head.Kind == k.ListKind)
	})
	if i < 0 {
		return nil, fmt.Errorf("%s holds a %q of %q, but this folder is for %s of %s", document.File, head.Kind, head.APIVersion,
			strings.Join(each(kinds, func(k *kind.Kind) string { return k.Kind }), " and "), kinds[0].APIVersion())
	}
	if head.Kind == kinds[i].Kind {
		head.Items = []json.RawMessage{document.JSON}
	}
	for _, item := range head.Items {
		m := manifest{kinds[i].New(), kinds[i].Kind, document.File}
		if err := m.decode(item, kinds[i]); err != nil {
			return nil, m.flaw(err)
		}
		if j := slices.IndexFunc(all, func(other manifest) bool { return other.kind == m.kind && other.GetName() == m.GetName() }); j >= 0 {
			return nil, m.flaw(fmt.Errorf("%s has the same name", all[j].file))
		}
		all = append(all, m)
	}
	return all, nil
}

// decode holds a manifest to the rules of its kind, and to a name that no stored object can have.
func (m manifest) decode(text []byte, k *kind.Kind) error {
	unknown, err := strictjson.UnmarshalStrict(text, m.Object)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return err
	}
	m.GetObjectKind().SetGroupVersionKind(k.GVK())
	if _, err := k.Normalize(m.Object); err != nil {
		return err
	}
	if !strings.HasSuffix(m.GetName(), manifestnames.StaticConfigSuffix) {
		return fmt.Errorf("it must have a name ending with %q", manifestnames.StaticConfigSuffix)
	}
	var errs kind.Errors
	name := field.NewPath("metadata", "name")
	k.Validate(&errs, m.Object, nil)
	errs.List = slices.DeleteFunc(errs.List, func(e *field.Error) bool { return e.Field == name.String() }) // The API keeps these names for files.
	errs.Invalid(name, m.GetName(), validation.IsDNS1123Subdomain(m.GetName())...)
	return errs.List.ToAggregate()
}
