package podspec

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// annotations checks the annotations that mean something on a Pod.
func (c *checker) annotations(at *field.Path, annotations map[string]string) {
	var containers map[string]bool
	for key, value := range annotations {
		switch {
		case key == corev1.MirrorPodAnnotationKey && c.spec.NodeName == "":
			c.Invalid(at.Key(key), value, "must set spec.nodeName if mirror pod annotation is set")
		case key == corev1.TolerationsAnnotationKey && value != "":
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil {
				c.Invalid(at, key, err.Error())
			} else {
				Tolerations(c.Errors, at.Child(key), tolerations)
			}
		case key == corev1.PodDeletionCost && !isPlainInt32(value):
			c.waivable(deletionCost).Invalid(at.Key(key), value, "must be a 32bit integer")
		case key == podSeccompKey, strings.HasPrefix(key, seccompKeyPrefix):
			if p := parseSeccomp(value); p.kind == "" {
				c.Invalid(at.Child(key), value, "must be a valid seccomp profile")
			} else {
				formatted(c.Errors, at, key, p.name, descendingPath)
			}
		case strings.HasPrefix(key, appArmorKeyPrefix):
			if containers == nil {
				containers = containerNames(c.spec)
			}
			if name := strings.TrimPrefix(key, appArmorKeyPrefix); !containers[name] {
				c.Invalid(at.Key(key), name, "container not found")
			}
			if value != "" && parseProfile(value).kind == "" {
				c.Invalid(at.Key(key), value, fmt.Sprintf("invalid AppArmor profile name: %q", value))
			}
		}
	}
}

// isPlainInt32 allows neither a plus sign nor leading zeros.
func isPlainInt32(s string) bool {
	_, err := strconv.ParseInt(s, 10, 32)
	return err == nil && s[0] != '+' && (s[0] != '0' || s == "0")
}

// fixedAnnotations refuses a change to the annotations that a kubelet reads only when the Pod starts.
func fixedAnnotations(e *kind.Errors, annotations, old map[string]string) {
	changed := func(from, to map[string]string, verb string) {
		for key, value := range from {
			what := "AppArmor annotations"
			if key == corev1.MirrorPodAnnotationKey {
				what = "mirror pod annotation"
			} else if !strings.HasPrefix(key, appArmorKeyPrefix) {
				continue
			}
			if other, kept := to[key]; !kept || other != value && verb != "add" {
				e.Forbidden(field.NewPath("metadata", "annotations").Key(key), "may not "+verb+" "+what)
			}
		}
	}
	changed(old, annotations, "remove or update")
	changed(annotations, old, "add")
}
