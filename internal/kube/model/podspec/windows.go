package podspec

import (
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// operatingSystem refuses the fields that belong to the other system.
func (c *checker) operatingSystem(spec *field.Path) {
	switch name := c.spec.OS.Name; name {
	case corev1.Linux:
		c.linuxPod(spec)
	case corev1.Windows:
		c.windowsPod(spec)
	case "":
		c.Required(spec.Child("os", "name"), "")
	default:
		kind.OneOf(c.Errors, spec.Child("os"), name, corev1.Linux, corev1.Windows)
	}
}

func (c *checker) linuxPod(spec *field.Path) {
	const detail = "windows options cannot be set for a linux pod"
	if s := c.spec.SecurityContext; s != nil && s.WindowsOptions != nil {
		c.Forbidden(spec.Child("securityContext", "windowsOptions"), detail)
	}
	for where, container := range allContainers(c.spec) {
		if s := container.SecurityContext; s != nil && s.WindowsOptions != nil {
			c.Forbidden(where.under(spec).Child("securityContext", "windowsOptions"), detail)
		}
	}
}

func (c *checker) windowsPod(spec *field.Path) {
	const detail = "cannot be set for a windows pod"
	forbid(c.Errors, spec, detail,
		use{"hostUsers", c.spec.HostUsers != nil},
		use{"hostPID", c.spec.HostPID},
		use{"hostIPC", c.spec.HostIPC},
		use{"shareProcessNamespace", c.spec.ShareProcessNamespace != nil})
	if s := c.spec.SecurityContext; s != nil {
		forbid(c.Errors, spec.Child("securityContext"), detail,
			use{"appArmorProfile", s.AppArmorProfile != nil},
			use{"seLinuxOptions", s.SELinuxOptions != nil},
			use{"seccompProfile", s.SeccompProfile != nil},
			use{"fsGroup", s.FSGroup != nil},
			use{"fsGroupChangePolicy", s.FSGroupChangePolicy != nil},
			use{"sysctls", len(s.Sysctls) > 0},
			use{"runAsUser", s.RunAsUser != nil},
			use{"runAsGroup", s.RunAsGroup != nil},
			use{"supplementalGroups", s.SupplementalGroups != nil},
			use{"supplementalGroupsPolicy", s.SupplementalGroupsPolicy != nil},
			use{"seLinuxChangePolicy", s.SELinuxChangePolicy != nil})
	}
	for where, container := range allContainers(c.spec) {
		if s := container.SecurityContext; s != nil {
			forbid(c.Errors, where.under(spec).Child("securityContext"), detail,
				use{"appArmorProfile", s.AppArmorProfile != nil},
				use{"seLinuxOptions", s.SELinuxOptions != nil},
				use{"seccompProfile", s.SeccompProfile != nil},
				use{"capabilities", s.Capabilities != nil},
				use{"readOnlyRootFilesystem", s.ReadOnlyRootFilesystem != nil},
				use{"privileged", s.Privileged != nil},
				use{"allowPrivilegeEscalation", s.AllowPrivilegeEscalation != nil},
				use{"procMount", s.ProcMount != nil},
				use{"runAsUser", s.RunAsUser != nil},
				use{"runAsGroup", s.RunAsGroup != nil})
		}
	}
}

// hostProcesses requires that all containers run as processes of a Windows host, or none.
func (c *checker) hostProcesses(spec *field.Path) {
	var ofPod *bool
	if s := c.spec.SecurityContext; s != nil && s.WindowsOptions != nil {
		ofPod = s.WindowsOptions.HostProcess
	}
	var onHost, isolated bool
	for where, container := range allContainers(c.spec) {
		effective := ofPod
		if s := container.SecurityContext; s != nil && s.WindowsOptions != nil && s.WindowsOptions.HostProcess != nil {
			effective = s.WindowsOptions.HostProcess
			if ofPod != nil && *ofPod != *effective {
				c.Invalid(where.under(spec).Child("securityContext", "windowsOptions", "hostProcess"), *effective,
					fmt.Sprintf("pod hostProcess value must be identical if both are specified, was %v", *ofPod))
			}
		}
		onHost, isolated = onHost || isTrue(effective), isolated || !isTrue(effective)
	}
	if !onHost {
		return
	}
	if isolated {
		c.Invalid(spec, "", "If pod contains any hostProcess containers then all containers must be HostProcess containers")
	}
	if !c.spec.HostNetwork {
		c.Invalid(spec.Child("hostNetwork"), false, "hostNetwork must be true if pod contains any hostProcess containers")
	}
	if !c.AllowPrivileged {
		c.Forbidden(spec, "hostProcess containers are disallowed by cluster policy")
	}
}

func windowsOptions(e *kind.Errors, context *field.Path, o *corev1.WindowsSecurityContextOptions) {
	if o == nil {
		return
	}
	at := context.Child("windowsOptions")
	ifSet(e, at, "gmsaCredentialSpecName", o.GMSACredentialSpecName, validation.IsDNS1123Subdomain)
	ifSet(e, at, "gmsaCredentialSpec", o.GMSACredentialSpec, func(spec string) []string {
		return append(unless(spec != "", "gmsaCredentialSpec cannot be an empty string"),
			unless(len(spec) <= 64<<10, "gmsaCredentialSpec size must be under 64 KiB")...)
	})
	ifSet(e, at, "runAsUserName", o.RunAsUserName, windowsUserName)
}

var (
	netBIOSDomain = pattern(`^[^\\/:\*\?"<>|\.][^\\/:\*\?"<>|]{0,14}$`)
	dnsDomain     = pattern(`^[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?(?:\.[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?)*$`)
)

// windowsUserName checks a name of the form user or DOMAIN\user.
func windowsUserName(name string) (details []string) {
	switch {
	case name == "":
		return []string{"runAsUserName cannot be an empty string"}
	case strings.ContainsFunc(name, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsControl(r) }):
		return []string{"runAsUserName cannot contain control characters"}
	case strings.Count(name, `\`) > 1:
		return []string{"runAsUserName cannot contain more than one backslash"}
	}
	require := func(ok bool, detail string) { details = append(details, unless(ok, "runAsUserName's "+detail)...) }
	user := name
	if domain, rest, qualified := strings.Cut(name, `\`); qualified {
		user = rest
		require(len(domain) < 256, "Domain length must be under 256 characters")
		require(netBIOSDomain().MatchString(domain) || dnsDomain().MatchString(domain), "Domain doesn't match the NetBios nor the DNS format")
	}
	require(user != "", "User cannot be empty")
	require(len(user) <= 104, "User length must not be longer than 104 characters")
	require(user == "" || strings.Trim(user, ". ") != "", "User cannot contain only periods or spaces")
	require(!strings.ContainsAny(user, `"/\:;|=,+*?<>@[]`), `User cannot contain the following characters: "/\:;|=,+*?<>@[]`)
	return details
}
