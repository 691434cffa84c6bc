package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/level"
)

func (c *checker) podSecurity(spec *field.Path) {
	if isTrue(c.spec.ShareProcessNamespace) && c.spec.HostPID {
		c.Invalid(level.Since(37, spec, spec.Child("securityContext")).Child("shareProcessNamespace"), true, "ShareProcessNamespace and HostPID cannot both be enabled")
	}
	c.hostProcesses(spec)
	if !c.hostUsers() {
		c.userNamespace(spec)
	}
	s := c.spec.SecurityContext
	if s == nil {
		return
	}
	e, at := c.Errors, spec.Child("securityContext")
	ifSet(e, at, "fsGroup", s.FSGroup, validation.IsValidGroupID)
	ifSet(e, at, "runAsUser", s.RunAsUser, validation.IsValidUserID)
	ifSet(e, at, "runAsGroup", s.RunAsGroup, validation.IsValidGroupID)
	for i, group := range s.SupplementalGroups {
		e.Invalid(at.Child("supplementalGroups").Index(i), group, validation.IsValidGroupID(group)...)
	}
	c.sysctls(at, s.Sysctls)
	choiceIfSet(e, at, "fsGroupChangePolicy", s.FSGroupChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	seccompProfile(e, at, s.SeccompProfile)
	windowsOptions(e, at, s.WindowsOptions)
	appArmorProfile(e, at, s.AppArmorProfile)
	choiceIfSet(e, at, "supplementalGroupsPolicy", s.SupplementalGroupsPolicy, corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)
	if level.Enabled("SELinuxMount") {
		choiceIfSet(e, at, "seLinuxChangePolicy", s.SELinuxChangePolicy, corev1.SELinuxChangePolicyMountOption, corev1.SELinuxChangePolicyRecursive)
		return
	}
	// MountOption needs a feature that is switched off, unless the stored object has any policy at all.
	if policy := s.SELinuxChangePolicy; policy != nil && c.stored {
		c.waivable(seLinuxMount).Forbidden(at, "")
	} else if policy != nil && *policy == corev1.SELinuxChangePolicyMountOption {
		e = c.waivable(seLinuxMount)
	}
	choiceIfSet(e, at, "seLinuxChangePolicy", s.SELinuxChangePolicy, corev1.SELinuxChangePolicyRecursive)
}

func (c *checker) hostUsers() bool { return c.spec.HostUsers == nil || *c.spec.HostUsers }

func (c *checker) userNamespace(spec *field.Path) {
	const detail = "when `hostUsers` is false"
	forbid(c.Errors, spec, detail, use{"hostNetwork", c.spec.HostNetwork}, use{"HostPID", c.spec.HostPID}, use{"HostIPC", c.spec.HostIPC})
	for where, container := range allContainers(c.spec) {
		forbid(c.waivable(devicesInUserNamespace), where.under(spec), detail, use{"volumeDevices", len(container.VolumeDevices) > 0})
	}
}

func (c *checker) containerSecurity(at *field.Path, s *corev1.SecurityContext) {
	e := c.Errors
	if isTrue(s.Privileged) && !c.AllowPrivileged {
		e.Forbidden(at.Child("privileged"), "disallowed by cluster policy")
	}
	ifSet(e, at, "runAsUser", s.RunAsUser, validation.IsValidUserID)
	ifSet(e, at, "runAsGroup", s.RunAsGroup, validation.IsValidGroupID)
	choiceIfSet(e, at, "procMount", s.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
	if s.ProcMount != nil && *s.ProcMount == corev1.UnmaskedProcMount && c.hostUsers() {
		e.Invalid(at.Child("procMount"), s.ProcMount, "`hostUsers` must be false to use `Unmasked`")
	}
	seccompProfile(e, at, s.SeccompProfile)
	// From 1.37 a stored container that adds the capability, and says nothing of escalation, may come to forbid it.
	forbidsEscalation := s.AllowPrivilegeEscalation != nil && !*s.AllowPrivilegeEscalation
	if forbidsEscalation && isTrue(s.Privileged) {
		e.Invalid(at, s, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
	}
	if s.Capabilities != nil && slices.Contains(s.Capabilities.Add, "CAP_SYS_ADMIN") && (forbidsEscalation || c.stored && s.AllowPrivilegeEscalation == nil) {
		level.Since(37, c.waivable(adminWithoutEscalation), e).Invalid(at, s, "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")
	}
	windowsOptions(e, at, s.WindowsOptions)
	appArmorProfile(e, at, s.AppArmorProfile)
}

const (
	maxSysctlName = 253
	sysctlFormat  = `([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?`
)

var (
	sysctlName = pattern("^" + sysctlFormat + "$")
	ipcSysctls = []string{
		"kernel.sem", "kernel.shm", "kernel.shmall", "kernel.shmmax", "kernel.shmmni", "kernel.shm_rmid_forced",
		"kernel.msg", "kernel.msgmax", "kernel.msgmnb", "kernel.msgmni",
	}
)

func (c *checker) sysctls(context *field.Path, sysctls []corev1.Sysctl) {
	names := seen[string]{}
	for i, s := range sysctls {
		at := context.Child("sysctls").Index(i).Child("name")
		switch {
		case s.Name == "":
			c.Required(at, "")
		case len(s.Name) > maxSysctlName || !sysctlName().MatchString(s.Name):
			c.Invalid(at, s.Name, fmt.Sprintf("must have at most %d characters and match regex %s", maxSysctlName, sysctlName()))
		case names.again(s.Name):
			c.Duplicate(at, s.Name)
		}
		// A Pod that shares a namespace with its node would change the node's setting.
		name := strings.ReplaceAll(s.Name, "/", ".")
		if c.spec.HostNetwork && strings.HasPrefix(name, "net.") {
			c.waivable(hostSysctls).Invalid(at, s.Name, "may not be specified when 'hostNetwork' is true")
		}
		if c.spec.HostIPC && (slices.Contains(ipcSysctls, name) || strings.HasPrefix(name, "fs.mqueue.")) {
			c.waivable(hostSysctls).Invalid(at, s.Name, "may not be specified when 'hostIPC' is true")
		}
	}
}
