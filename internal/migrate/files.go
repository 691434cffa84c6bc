package migrate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/guard/admission"
	"github.com/keelson/keelson/internal/kube/guard/auditlog"
	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/proxy/egress"
	"github.com/keelson/keelson/internal/kube/server/flags"
)

// A fileCheck reads a file as the server would at its start, but connects to nothing and writes nothing.
type fileCheck func(path string, warn configfile.Warn) error

// judgeFiles reads the configuration files that an API server's flags name, where its manifest says they are on the node.
func (c *component) judgeFiles() {
	if c == nil || c.flags == nil {
		return
	}
	checks := c.fileChecks()
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if c.flag(name, "") == "" {
			continue
		}
		subject := "the file of --" + name
		err := checks[name](c.onNode(c.flag(name, "")), func(doubt string) { c.notes = append(c.notes, subject+": "+doubt) })
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
			c.notes = append(c.notes, fmt.Sprintf("%s was not read: %v", subject, err))
		case err != nil:
			c.obstacles = append(c.obstacles, fmt.Sprintf("%s would stop the start: %v", subject, err))
		}
	}
}

func (c *component) fileChecks() map[string]fileCheck {
	kubeconfig := func(path string, _ configfile.Warn) error {
		_, err := configfile.WebhookFile(path)
		return err
	}
	signers := func(path string, _ configfile.Warn) error {
		_, err := configfile.Load(path, cert.ParseCertsPEM)
		return err
	}
	return map[string]fileCheck{
		"client-ca-file": signers, "requestheader-client-ca-file": signers, "etcd-cafile": signers, "kubelet-certificate-authority": signers, "oidc-ca-file": signers,
		"token-auth-file": func(path string, _ configfile.Warn) error { return auth.CheckTokenFile(path) },
		"admission-control-config-file": func(path string, warn configfile.Warn) error {
			if c.level != 0 { // The levels differ in their plugins, and in how strictly they read this file.
				_ = c.flags.ApplyLevel(c.level) // It fails if a snapshot has already decided on another.
			}
			return admission.CheckFile(path, c.onNode, warn)
		},
		"audit-policy-file": func(path string, warn configfile.Warn) error {
			_, err := auditlog.LoadPolicy(path, warn)
			return err
		},
		"tracing-config-file": func(path string, warn configfile.Warn) error {
			_, err := flags.LoadTracing(path, warn)
			return err
		},
		"authentication-config": versioned(func(file *apiserver.AuthenticationConfiguration) error {
			return validation.ValidateAuthenticationConfiguration(authenticationcel.NewDefaultCompiler(), file, nil).ToAggregate()
		}),
		"authorization-config": versioned(func(file *apiserver.AuthorizationConfiguration) error {
			for _, one := range file.Authorizers {
				if one.Webhook != nil {
					c.moveToNode(one.Webhook.ConnectionInfo.KubeConfigFile)
				}
			}
			return auth.ValidateAuthorizers(file)
		}),
		"egress-selector-config-file": versioned(func(file *apiserver.EgressSelectorConfiguration) error {
			for _, one := range file.EgressSelections {
				if t := one.Connection.Transport; t != nil && t.TCP != nil && t.TCP.TLSConfig != nil {
					c.moveToNode(&t.TCP.TLSConfig.CABundle, &t.TCP.TLSConfig.ClientCert, &t.TCP.TLSConfig.ClientKey)
				}
			}
			return egress.Validate(file)
		}),
		// Loading the keys would call a KMS, so only the form is checked.
		"encryption-provider-config":               versioned(func(*apiserver.EncryptionConfiguration) error { return nil }),
		"audit-webhook-config-file":                kubeconfig,
		"authentication-token-webhook-config-file": kubeconfig,
		"authorization-webhook-config-file":        kubeconfig,
	}
}

func (c *component) moveToNode(paths ...*string) {
	for _, path := range paths {
		if path != nil {
			*path = c.onNode(*path)
		}
	}
}

func versioned[T any](validate func(*T) error) fileCheck {
	return func(path string, warn configfile.Warn) error {
		file, err := configfile.Load(path, func(content []byte) (*T, error) { return configfile.Decode[T](content, install.Install, warn) })
		if err != nil {
			return err
		}
		return validate(file)
	}
}
