package admission

import (
	"bytes"
	"encoding/json"
	"fmt"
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

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// settings are what an AdmissionConfiguration says to the plugins.
type settings struct {
	podSecurity   *podsecurityconfig.PodSecurityConfiguration
	limited       []quotaconfig.LimitedResource
	eventLimits   []eventLimit
	nodeSelectors nodeSelectors
	// manifestFolders holds the staticManifestsDir of each plugin that has one.
	manifestFolders map[string]string
	// The credentials say who the server is to each webhook.
	mutatingCredentials, validatingCredentials webhook.AuthenticationInfoResolver
}

func loadSettings(path string, enabled func(plugin string) bool) (settings, error) {
	return configfile.Load(path, func(content []byte) (s settings, err error) {
		file, err := configfile.Decode[apiserver.AdmissionConfiguration](content, install.Install)
		if err != nil {
			// PodNodeSelector's own file may stand in for the whole.
			if document, _ := configfile.JSON(content); isNodeSelectorFile(document) {
				err = s.read("PodNodeSelector", document)
			}
			return s, err
		}
		s.manifestFolders = map[string]string{}
		seen := map[string]bool{}
		for i, entry := range file.Plugins {
			if err := CheckChoice(level.Served(), nil, []string{entry.Name}); err != nil {
				return s, fmt.Errorf("plugins[%d].name: %w", i, err)
			}
			if seen[entry.Name] {
				return s, fmt.Errorf("plugins[%d].name: %s is configured twice", i, entry.Name)
			}
			seen[entry.Name] = true
			if !enabled(entry.Name) {
				continue
			}
			if err := s.readEntry(entry, filepath.Dir(path)); err != nil {
				return s, fmt.Errorf("plugins[%d] (%s): %w", i, entry.Name, err)
			}
		}
		return s, nil
	})
}

func isNodeSelectorFile(document []byte) bool {
	var file nodeSelectorFile
	return json.Unmarshal(document, &file) == nil && file.Selectors != nil
}

func (s *settings) readEntry(entry apiserver.AdmissionPluginConfiguration, dir string) error {
	if entry.Configuration != nil {
		return s.read(entry.Name, entry.Configuration.Raw)
	}
	if entry.Path == "" {
		return nil
	}
	if !filepath.IsAbs(entry.Path) {
		entry.Path = filepath.Join(dir, entry.Path)
	}
	document, err := configfile.Load(entry.Path, configfile.JSON)
	if err != nil {
		return err
	}
	if err := s.read(entry.Name, document); err != nil {
		return fmt.Errorf("%s: %w", entry.Path, err)
	}
	return nil
}

// read takes one plugin's settings, as JSON.
func (s *settings) read(plugin string, document []byte) (err error) {
	switch plugin {
	case "PodSecurity":
		if s.podSecurity, err = podsecurityload.LoadFromData(document); err == nil {
			err = podsecurityvalidation.ValidatePodSecurityConfiguration(s.podSecurity).ToAggregate()
		}
	case "ResourceQuota":
		s.limited, err = parseLimitedResources(document)
	case "EventRateLimit":
		s.eventLimits, err = parseEventLimits(document)
	case "PodNodeSelector":
		s.nodeSelectors, err = parseNodeSelectors(document)
	case "MutatingAdmissionWebhook":
		s.mutatingCredentials, s.manifestFolders[plugin], err = parseWebhookSettings(document)
	case "ValidatingAdmissionWebhook":
		s.validatingCredentials, s.manifestFolders[plugin], err = parseWebhookSettings(document)
	case "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy":
		load := policyconfig.LoadValidatingConfig
		if plugin == "MutatingAdmissionPolicy" {
			load = policyconfig.LoadMutatingConfig
		}
		var file policyconfig.PolicyConfig
		file, err = load(bytes.NewReader(document))
		s.manifestFolders[plugin] = file.StaticManifestsDir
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
}

var webhookAdmissionKind = schema.FromAPIVersionAndKind("apiserver.config.k8s.io/v1alpha1", "WebhookAdmission")

func parseWebhookSettings(document []byte) (credentials webhook.AuthenticationInfoResolver, manifestFolder string, err error) {
	// Kubernetes 1.34 and 1.35 also take the first form, which the library has dropped.
	if old, err := decodeStrictly[webhookAdmission](document); err == nil && old.GroupVersionKind() == webhookAdmissionKind && !level.AtLeast(36) {
		old.APIVersion, old.Kind = "apiserver.config.k8s.io/v1", "WebhookAdmissionConfiguration"
		document, _ = json.Marshal(old) // It was read from JSON.
	}
	file, err := webhookconfig.LoadConfig(bytes.NewReader(document))
	if err != nil {
		return nil, "", err
	}
	credentials, err = webhook.NewDefaultAuthenticationInfoResolver(file.KubeConfigFile)
	return credentials, file.StaticManifestsDir, err
}

func decodeStrictly[T any](document []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	return value, err
}
