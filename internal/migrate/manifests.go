package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/keelson/keelson/internal/etcdapi/daemon"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/flags"
)

// maxManifestBytes is the kubelet's own limit.
const maxManifestBytes = 10 << 20

// A component is the container of etcd or kube-apiserver in a static Pod.
type component struct {
	findings
	file, image   string
	args, environ []string
	// mounts gives the folder on the node for each one in the container.
	mounts map[string]string
	// level is the API level at which an API server would go on, or zero if its manifest doesn't tell.
	level level.Level
	// settings are a store's, from its flags, its variables or its configuration file.
	settings map[string]string
	// flags are an API server's, if they could be read.
	flags *flags.Table
}

// flag returns the last value given for a flag. A component that wasn't found has only fallbacks.
func (c *component) flag(name, fallback string) string {
	if c == nil {
		return fallback
	}
	if c.settings != nil {
		return cmp.Or(c.settings[name], fallback)
	}
	for i, arg := range c.args {
		switch spelled, value, joined := strings.Cut(arg, "="); {
		case strings.ReplaceAll(spelled, "_", "-") != "--"+name:
		case joined:
			fallback = value
		case i+1 < len(c.args):
			fallback = c.args[i+1]
		}
	}
	return fallback
}

// onNode returns where a path in the container lies on the node, as far as the manifest tells.
func (c *component) onNode(inside string) string {
	if c == nil || !path.IsAbs(inside) {
		return inside
	}
	inside = path.Clean(inside)
	for dir := inside; dir != "/"; dir = path.Dir(dir) {
		if outside, mounted := c.mounts[dir]; mounted {
			return path.Join(outside, strings.TrimPrefix(inside, dir))
		}
	}
	return inside
}

func hostMounts(pod *corev1.Pod, container corev1.Container) map[string]string {
	mounts := map[string]string{}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				mounts[path.Clean(mount.MountPath)] = path.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	return mounts
}

func readManifests(dir string) (store, apiServer *component, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: give --manifests the folder of static Pods on a control-plane node", err)
	}
	found := map[string]*component{}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") { // The kubelet runs all other files, whatever their names.
			continue
		}
		file := filepath.Join(dir, entry.Name())
		pod, err := readPod(file)
		if err != nil && !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(file)) { // Such as a README, which the kubelet skips too.
			continue
		} else if err != nil {
			return nil, nil, fmt.Errorf("%s is no Pod manifest: %w", file, err)
		}
		for _, container := range pod.Spec.Containers {
			program, c := componentOf(file, container, hostMounts(pod, container))
			if c == nil {
				continue
			}
			if other := found[program]; other != nil {
				return nil, nil, fmt.Errorf("both %s and %s run %s: move the one that isn't meant out of the folder", other.file, file, program)
			}
			found[program] = c
		}
	}
	if len(found) == 0 {
		return nil, nil, fmt.Errorf("no manifest in %s runs etcd or kube-apiserver", dir)
	}
	return found["etcd"], found["kube-apiserver"], nil
}

// readPod takes the first document that isn't empty.
func readPod(file string) (*corev1.Pod, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	text := transform.NewReader(io.LimitReader(f, maxManifestBytes), unicode.BOMOverride(transform.Nop))
	for decoder := yaml.NewYAMLToJSONDecoder(text); ; {
		pod := &corev1.Pod{}
		if err := decoder.Decode(pod); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil || pod.Kind != "" {
			return pod, nil
		}
	}
}

// programs gives the part that each command plays.
var programs = map[string]string{"etcd": "etcd", "keelson store": "etcd", "kube-apiserver": "kube-apiserver", "keelson apiserver": "kube-apiserver"}

// componentOf returns nil for a container that is neither etcd nor kube-apiserver.
func componentOf(file string, container corev1.Container, mounts map[string]string) (program string, _ *component) {
	c := &component{file: file, image: container.Image, mounts: mounts}
	var references, unknown []string
	for _, variable := range container.Env {
		c.environ = append(c.environ, variable.Name+"="+variable.Value)
		if variable.ValueFrom == nil {
			references = append(references, "$("+variable.Name+")", variable.Value)
		} else {
			unknown = append(unknown, "$("+variable.Name+")")
		}
	}
	expand := strings.NewReplacer(references...)
	for _, word := range slices.Concat(container.Command, container.Args) {
		c.args = append(c.args, expand.Replace(word))
	}
	var started string
	if len(c.args) > 0 && !strings.HasPrefix(c.args[0], "-") {
		started, c.args = path.Base(c.args[0]), c.args[1:]
	}
	if started == "keelson" && len(c.args) > 0 {
		started, c.args = started+" "+c.args[0], c.args[1:]
	}
	if program = cmp.Or(programs[started], programs[container.Name]); program == "" {
		return "", nil
	}
	switch {
	case started != "" && programs[started] == "": // The arguments are a wrapper's.
	case program == "etcd":
		judged := daemon.Judge(c.args, c.environ, c.onNode)
		c.obstacles, c.notes, c.settings = judged.Refusals, judged.Notes, judged.Settings
	default:
		c.setAside(unknown)
		c.judgeVersion()
		c.judgeAPIServerFlags()
	}
	c.judgeCommands(container, program)
	c.title = fmt.Sprintf("%s in %s (%s)", program, file, c.image)
	return program, c
}
