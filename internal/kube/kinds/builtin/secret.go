package builtin

import (
	"crypto/tls"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

type secret = corev1.Secret

func secrets() *kind.Resource {
	secretType := func(s *secret) string { return string(s.Type) }
	return kind.Single(kind.Spec[*secret]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "secrets", Namespaced: true},
		Default:      defaultSecret,
		Rules:        kind.Rules[*secret]{Validate: validateSecret, Warn: warnSecret},
		Fields:       map[string]func(*secret) string{"type": secretType},
		Table: kind.Columns(
			kind.Name[*secret](),
			kind.Text("Type", secretType).About(doc[secret]("type")),
			countColumn("Data", func(s *secret) int { return len(s.Data) }).About(doc[secret]("data")),
			kind.Age[*secret](),
		).Reading("type", "data."+kind.Keys),
	})
}

func defaultSecret(s *secret) {
	kind.FillZero(&s.Type, corev1.SecretTypeOpaque)
	if s.Data == nil && len(s.StringData) > 0 {
		s.Data = make(map[string][]byte, len(s.StringData))
	}
	for key, text := range s.StringData {
		s.Data[key] = []byte(text)
	}
	s.StringData = nil
}

func validateSecret(e *kind.Errors, s, old *secret) {
	if old != nil {
		e.Immutable(field.NewPath("type"), s.Type, old.Type)
		if ptr.Deref(old.Immutable, false) {
			checkFrozen(e, "immutable", s.Immutable, old.Immutable)
			checkFrozen(e, "data", s.Data, old.Data)
		}
	}
	if checkDataKeys(e, "data", s.Data) > corev1.MaxSecretSize {
		e.Add(field.TooLong(field.NewPath("data"), "", corev1.MaxSecretSize))
	}
	validateSecretType(e, s)
}

// validateSecretType checks that a Secret holds what its type promises.
func validateSecretType(e *kind.Errors, s *secret) {
	at := field.NewPath("data")
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	require := func(keys ...string) {
		for _, key := range keys {
			if !has(key) {
				e.Required(at.Key(key), "")
			}
		}
	}
	requireJSON := func(key string) {
		require(key)
		if err := json.Unmarshal(s.Data[key], new(map[string]any)); has(key) && err != nil {
			e.Invalid(at.Key(key), "<secret contents redacted>", err.Error())
		}
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		requireText(e, metadataPath.Child("annotations").Key(corev1.ServiceAccountNameKey), s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			require(corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		if len(s.Data[corev1.SSHAuthPrivateKey]) == 0 {
			e.Required(at.Key(corev1.SSHAuthPrivateKey), "")
		}
	case corev1.SecretTypeTLS:
		require(corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
}

func warnSecret(s, _ *secret) []string {
	if s.Type == corev1.SecretTypeTLS {
		if _, err := tls.X509KeyPair(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return []string{err.Error()}
		}
	}
	return nil
}
