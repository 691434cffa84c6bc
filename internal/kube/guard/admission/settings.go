package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	policyconfig "k8s.io/apiserver/pkg/admission/plugin/policy/config"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quotaconfig "k8s.io/apiserver/pkg/admission/plugin/resourcequota/apis/resourcequota"
	webhookconfig "k8s.io/apiserver/pkg/admission/plugin/webhook/config"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/util/webhook"
	podsecurityconfig "k8s.io/pod-security-admission/admission/api"
	podsecurityload "k8s.io/pod-security-admission/admission/api/load"
	podsecurityvalidation "k8s.io/pod-security-admission/admission/api/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// settings are what an AdmissionConfiguration says to the plugins.
type settings struct {
	podSecurity   *podsecurityconfig.PodSecurityConfiguration
	limited       []quotaconfig.LimitedResource
	eventLimits   []eventLimit
	nodeSelectors nodeSelectors
	tolerations   tolerationRules
	imagePolicy   *imagePolicy
	// manifestFolders holds the staticManifestsDir of each plugin that has one.
	manifestFolders map[string]string
	// The credentials say who the server is to each webhook.
	mutatingCredentials, validatingCredentials webhook.AuthenticationInfoResolver
}

// A settingsReader reads an AdmissionConfiguration, and the files that it names.
type settingsReader struct {
	settings
	enabled func(plugin string) bool
	// locate says where an absolute path in the file is to be found.
	locate func(path string) string
	warn   configfile.Warn
}

func loadSettings(path string, enabled func(plugin string) bool, logger *slog.Logger) (settings, error) {
	r := settingsReader{enabled: enabled, locate: func(path string) string { return path }, warn: configfile.WarnOf(path, logger)}
	err := r.load(path)
	return r.settings, err
}

// CheckFile reads the settings of all plugins in an AdmissionConfiguration, for a server that sees other paths than this process.
func CheckFile(path string, locate func(path string) string, warn configfile.Warn) error {
	r := settingsReader{enabled: func(string) bool { return true }, locate: locate, warn: warn}
	return r.load(path)
}

func (r *settingsReader) load(path string) error {
	r.manifestFolders = map[string]string{}
	_, err := configfile.Load(path, func(content []byte) (none struct{}, err error) {
		file, err := configfile.Decode[apiserver.AdmissionConfiguration](content, install.Install, r.warn)
		if err != nil {
			return none, r.readUnversioned(content, err)
		}
		seen := map[string]bool{}
		for i, entry := range file.Plugins {
			switch err := CheckChoice(level.Served(), nil, []string{entry.Name}); {
			case err != nil:
				r.warn(fmt.Sprintf("plugins[%d]: %v", i, err))
			case seen[entry.Name]:
				r.warn(fmt.Sprintf("plugins[%d]: %s is configured twice, and the first counts", i, entry.Name))
			case r.enabled(entry.Name):
				if err := r.readEntry(entry, filepath.Dir(path)); err != nil {
					return none, fmt.Errorf("plugins[%d] (%s): %w", i, entry.Name, err)
				}
			}
			seen[entry.Name] = true
		}
		return none, nil
	})
	return err
}

// readUnversioned takes a file of the two plugins whose own settings may stand in for the whole. For any other it returns otherwise.
func (r *settingsReader) readUnversioned(content []byte, otherwise error) error {
	var sections map[string]json.RawMessage
	if document, err := configfile.LenientJSON(content, r.warn); err != nil || json.Unmarshal(document, &sections) != nil {
		return otherwise
	}
	for plugin, section := range map[string]string{"PodNodeSelector": "podNodeSelectorPluginConfig", "ImagePolicyWebhook": "imagePolicy"} {
		if sections[section] == nil {
			continue
		}
		if otherwise = nil; r.enabled(plugin) {
			if err := r.read(plugin, fmt.Appendf(nil, "{%q:%s}", section, sections[section])); err != nil {
				return err
			}
		}
	}
	return otherwise
}

func (r *settingsReader) readEntry(entry apiserver.AdmissionPluginConfiguration, dir string) error {
	if entry.Configuration != nil {
		return r.read(entry.Name, entry.Configuration.Raw)
	}
	if entry.Path == "" {
		return nil
	}
	path := r.locate(entry.Path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	toJSON := configfile.LenientJSON
	if entry.Name == "PodSecurity" || entry.Name == "ResourceQuota" { // kube-apiserver is strict with these.
		toJSON = configfile.JSON
	}
	_, err := configfile.Load(path, func(content []byte) (none struct{}, err error) {
		document, err := toJSON(content, func(warning string) { r.warn(path + ": " + warning) })
		if errors.Is(err, configfile.ErrEmpty) {
			r.warn(path + " is empty, so " + entry.Name + " has its defaults")
			return none, nil
		} else if err != nil {
			return none, err
		}
		return none, r.read(entry.Name, document)
	})
	return err
}

// read takes one plugin's settings, as JSON.
func (r *settingsReader) read(plugin string, document []byte) (err error) {
	warn := func(warning string) { r.warn(plugin + ": " + warning) }
	switch plugin {
	case "PodSecurity":
		if r.podSecurity, err = podsecurityload.LoadFromData(document); err == nil {
			err = podsecurityvalidation.ValidatePodSecurityConfiguration(r.podSecurity).ToAggregate()
		}
	case "ResourceQuota":
		r.limited, err = parseLimitedResources(document)
	case "EventRateLimit":
		r.eventLimits, err = parseEventLimits(document, warn)
	case "PodNodeSelector":
		r.nodeSelectors, err = parseNodeSelectors(document, warn)
	case "PodTolerationRestriction":
		r.tolerations, err = parseTolerationRules(document, warn)
	case "ImagePolicyWebhook":
		r.imagePolicy, err = parseImagePolicy(document, r.locate, warn)
	case "MutatingAdmissionWebhook":
		r.mutatingCredentials, r.manifestFolders[plugin], err = parseWebhookSettings(document, r.locate, warn)
	case "ValidatingAdmissionWebhook":
		r.validatingCredentials, r.manifestFolders[plugin], err = parseWebhookSettings(document, r.locate, warn)
	case "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy":
		load := policyconfig.LoadValidatingConfig
		if plugin == "MutatingAdmissionPolicy" {
			load = policyconfig.LoadMutatingConfig
		}
		var file policyconfig.PolicyConfig
		file, err = load(bytes.NewReader(document))
		r.manifestFolders[plugin] = file.StaticManifestsDir
	}
	return err
}

func parseLimitedResources(document []byte) ([]quotaconfig.LimitedResource, error) {
	file, err := resourcequota.LoadConfiguration(bytes.NewReader(document))
	if err != nil {
		return nil, err
	}
	for i, limited := range file.LimitedResources {
		if limited.Resource == "" {
			return nil, fmt.Errorf("limitedResources[%d].resource: Required value", i)
		}
	}
	return file.LimitedResources, nil
}

type webhookAdmission struct {
	metav1.TypeMeta
	KubeConfigFile string `json:"kubeConfigFile"`
	// StaticManifestsDir is kept so that the library refuses it: a guard must not be dropped.
	StaticManifestsDir string `json:"staticManifestsDir,omitempty"`
}

var webhookAdmissionKind = schema.FromAPIVersionAndKind("apiserver.config.k8s.io/v1alpha1", "WebhookAdmission")

func parseWebhookSettings(document []byte, locate func(string) string, warn configfile.Warn) (credentials webhook.AuthenticationInfoResolver, manifestFolder string, err error) {
	// Kubernetes 1.34 and 1.35 pass over unknown fields, and also take the first form, which the library has dropped.
	if !level.AtLeast(36) {
		old, err := decodeLeniently[webhookAdmission](document, warn)
		if err != nil {
			return nil, "", err
		}
		if old.GroupVersionKind() == webhookAdmissionKind {
			old.APIVersion, old.Kind = "apiserver.config.k8s.io/v1", "WebhookAdmissionConfiguration"
		}
		document, _ = json.Marshal(old) // It was read from JSON.
	}
	file, err := webhookconfig.LoadConfig(bytes.NewReader(document))
	if err != nil {
		return nil, "", err
	}
	credentials, err = webhook.NewDefaultAuthenticationInfoResolver(locate(file.KubeConfigFile))
	return credentials, file.StaticManifestsDir, err
}

// decodeLeniently warns of the fields that T lacks.
func decodeLeniently[T any](document []byte, warn configfile.Warn) (value T, err error) {
	warnings, _ := strictjson.UnmarshalStrict(document, new(T)) // What makes it fail makes the next call fail.
	for _, warning := range warnings {
		warn(warning.Error())
	}
	err = json.Unmarshal(document, &value)
	return value, err
}

// checkConfigurationKind is for the plugins whose settings have an API group of their own.
func checkConfigurationKind(given metav1.TypeMeta, group string) error {
	if want := (metav1.TypeMeta{APIVersion: group + ".admission.k8s.io/v1alpha1", Kind: "Configuration"}); given != want {
		return fmt.Errorf("apiVersion and kind must be %s and %s", want.APIVersion, want.Kind)
	}
	return nil
}
