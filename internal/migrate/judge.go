package migrate

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server/flags"
)

// setAside drops the flags whose values refer to a variable that only the kubelet knows.
func (c *component) setAside(references []string) {
	c.args = slices.DeleteFunc(c.args, func(arg string) bool {
		name, value, _ := strings.Cut(arg, "=")
		unknown := slices.ContainsFunc(references, func(reference string) bool { return strings.Contains(value, reference) })
		if unknown {
			c.notes = append(c.notes, name+" was not checked: the kubelet fills in its value")
		}
		return unknown
	})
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
	oldest := level.Oldest - 1
	if emulated := c.flag("emulated-version", ""); emulated != "" {
		tag = strings.TrimPrefix(emulated, "kube=")
	} else if name == "keelson" { // It has moved already, and the tag is Keelson's own version.
		return
	}
	running, err := version.ParseGeneric(tag)
	if err != nil {
		c.notes = append(c.notes, fmt.Sprintf("the image's tag names no version: only %s to %s can move", oldest, level.Newest))
		return
	}
	switch minor := level.Level(running.Minor()); {
	case running.Major() != 1 || minor > level.Newest:
		c.obstacles = append(c.obstacles, fmt.Sprintf("%s is newer than the %s that Keelson serves", tag, level.Newest))
	case minor < oldest:
		c.obstacles = append(c.obstacles, fmt.Sprintf("%s is too old: upgrade the cluster to %s or later first", tag, oldest))
	case minor == oldest:
		c.level = level.Oldest
		c.notes = append(c.notes, fmt.Sprintf("the move is also an upgrade to %s: use nothing that %s lacks until you are sure to stay", c.level, oldest))
	default:
		c.level = minor
	}
}

func (c *component) judgeAPIServerFlags() {
	table, set := flags.New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	table.AddTo(set)
	table.Assume(c.level)
	c.flags = table
	set.SetOutput(io.Discard)
	set.ParseErrorsAllowlist.UnknownFlags = true
	for _, arg := range c.args {
		if name, long := strings.CutPrefix(arg, "--"); long {
			if name, _, _ = strings.Cut(name, "="); set.Lookup(name) == nil {
				c.obstacles = append(c.obstacles, fmt.Sprintf("--%s is refused: no kube-apiserver up to %s has such a flag", name, level.Newest))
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
	if c.flag("authorization-mode", "") == "" && c.flag("authorization-config", "") == "" {
		c.notes = append(c.notes, "with no --authorization-mode, kube-apiserver allows everything and Keelson authorizes by Node,RBAC: grant roles first, or add --authorization-mode=AlwaysAllow")
	}
	if c.flag("etcd-servers-overrides", "") != "" {
		c.notes = append(c.notes, "--etcd-servers-overrides names other stores: check a snapshot of each")
	}
}
