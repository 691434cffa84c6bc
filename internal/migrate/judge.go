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
	served := version.MustParse(level.Oldest.String())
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
				c.obstacles = append(c.obstacles, fmt.Sprintf("--%s is refused: kube-apiserver %s has no such flag", name, level.Oldest))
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
	for _, name := range []string{"admission-control-config-file", "audit-policy-file", "authentication-config", "authorization-config", "tracing-config-file"} {
		if c.flag(name, "") != "" {
			c.notes = append(c.notes, "the file of --"+name+" was not read: an unknown field or a second document in it would stop the start")
		}
	}
	if c.flag("authorization-mode", "") == "" && c.flag("authorization-config", "") == "" {
		c.notes = append(c.notes, "with no --authorization-mode, kube-apiserver allows everything and Keelson authorizes by Node,RBAC: grant roles first, or add --authorization-mode=AlwaysAllow")
	}
	if c.flag("etcd-servers-overrides", "") != "" {
		c.notes = append(c.notes, "--etcd-servers-overrides names other stores: check a snapshot of each")
	}
}
