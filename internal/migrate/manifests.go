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

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/keelson/keelson/internal/etcdapi/daemon"
	"github.com/keelson/keelson/internal/kube/flags"
	"github.com/keelson/keelson/internal/kube/level"
)

// maxManifestBytes is the kubelet's own limit.
const maxManifestBytes = 10 << 20

// A component is the container of etcd or kube-apiserver in a static Pod.
type component struct {
	findings
	file, image   string
	args, environ []string
}

// flag returns the last value given for a flag. A component that wasn't found has only fallbacks.
func (c *component) flag(name, fallback string) string {
	if c == nil {
		return fallback
	}
	for i, arg := range c.args {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			fallback = value
		} else if arg == "--"+name && i+1 < len(c.args) {
			fallback = c.args[i+1]
		}
	}
	return fallback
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
		if err != nil {
			return nil, nil, fmt.Errorf("%s is no Pod manifest: %w", file, err)
		}
		for _, container := range pod.Spec.Containers {
			program, c := componentOf(file, container)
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
func componentOf(file string, container corev1.Container) (program string, _ *component) {
	c := &component{file: file, image: container.Image}
	var references []string
	for _, variable := range container.Env {
		c.environ = append(c.environ, variable.Name+"="+variable.Value)
		if variable.ValueFrom == nil {
			references = append(references, "$("+variable.Name+")", variable.Value)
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
		c.obstacles, c.notes = daemon.Judge(c.args, c.environ)
	default:
		c.judgeVersion()
		c.judgeAPIServerFlags()
	}
	c.judgeCommands(container, program)
	c.title = fmt.Sprintf("%s in %s (%s)", program, file, c.image)
	return program, c
}

// judgeCommands finds what the kubelet would run in the container, and couldn't in Keelson's image.
func (c *component) judgeCommands(container corev1.Container, program string) {
	if len(container.Command) == 0 {
		c.obstacles = append(c.obstacles, fmt.Sprintf("it has no command, and Keelson's image has another entrypoint: make %s the command", program))
	} else if !inImage(container.Command[0]) {
		c.obstacles = append(c.obstacles, fmt.Sprintf("it is started through %s, which Keelson's image lacks: make %s the command", container.Command[0], program))
	}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil && probe.Exec != nil && len(probe.Exec.Command) > 0 && !inImage(probe.Exec.Command[0]) {
			c.obstacles = append(c.obstacles, fmt.Sprintf("a probe runs %s, which Keelson's image lacks: make it an httpGet of /livez or /readyz", probe.Exec.Command[0]))
		}
	}
}

func inImage(command string) bool {
	return slices.Contains([]string{"keelson", "etcd", "etcdutl", "kube-apiserver"}, strings.TrimPrefix(command, "/usr/local/bin/"))
}

func (c *component) judgeVersion() {
	name, _, _ := strings.Cut(path.Base(c.image), "@")
	name, tag, _ := strings.Cut(name, ":")
	served := version.MustParse(level.Version)
	oldest := served.SubtractMinor(1)
	switch running, err := version.ParseGeneric(tag); {
	case name == "keelson": // It has moved already, and the tag is Keelson's own version.
	case err != nil:
		c.notes = append(c.notes, fmt.Sprintf("the image's tag names no version: only %s and %s can move", oldest, served))
	case running.Major() != served.Major() || running.Minor() > served.Minor():
		c.obstacles = append(c.obstacles, fmt.Sprintf("%s is newer than the %s that Keelson serves", tag, served))
	case running.Minor() < oldest.Minor():
		c.obstacles = append(c.obstacles, fmt.Sprintf("%s is too old: upgrade the cluster to %s or %s first", tag, oldest, served))
	case running.Minor() < served.Minor():
		c.notes = append(c.notes, fmt.Sprintf("the move is also an upgrade to %s: use nothing that %s lacks until you are sure to stay", served, oldest))
	}
}

func (c *component) judgeAPIServerFlags() {
	table, set := flags.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	table.AddTo(set)
	set.SetOutput(io.Discard)
	set.ParseErrorsAllowlist.UnknownFlags = true
	for _, arg := range c.args {
		if name, long := strings.CutPrefix(arg, "--"); long {
			if name, _, _ = strings.Cut(name, "="); set.Lookup(name) == nil {
				c.obstacles = append(c.obstacles, fmt.Sprintf("--%s is refused: kube-apiserver %s has no such flag", name, level.Version))
			}
		}
	}
	err := set.ParseAll(c.args, func(flag *pflag.Flag, value string) error {
		if err := set.Set(flag.Name, value); err != nil {
			c.obstacles = append(c.obstacles, err.Error())
		}
		return nil
	})
	if err != nil {
		c.obstacles = append(c.obstacles, err.Error())
	}
	for _, finding := range table.Findings() {
		if finding.Refused {
			c.obstacles = append(c.obstacles, fmt.Sprintf("--%s is refused: %s", finding.Flag, finding.Reason))
		} else {
			c.notes = append(c.notes, fmt.Sprintf("--%s has no effect: %s", finding.Flag, finding.Reason))
		}
	}
	if c.flag("etcd-servers-overrides", "") != "" {
		c.notes = append(c.notes, "--etcd-servers-overrides names other stores: check a snapshot of each")
	}
}
