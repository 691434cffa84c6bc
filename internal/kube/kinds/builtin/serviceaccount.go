package builtin

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

type serviceAccount = corev1.ServiceAccount

func serviceAccounts(cfg Config) *kind.Resource {
	name, age := kind.Name[*serviceAccount](), kind.Age[*serviceAccount]()
	secrets := countColumn("Secrets", func(a *serviceAccount) int { return len(a.Secrets) }).About(doc[serviceAccount]("secrets"))
	return kind.Single(kind.Spec[*serviceAccount]{
		GroupVersion: corev1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "serviceaccounts", Short: []string{"sa"}, Namespaced: true},
		Traits:       kind.Traits{ReturnDeleted: true},
		Rules:        kind.Rules[*serviceAccount]{Prepare: prepareServiceAccount, Warn: warnServiceAccount},
		Subresources: []kind.Subresource{tokenRequests(cfg.Access)},
		Table:        level.Since(35, kind.Columns(name, age), kind.Columns(name, secrets, age)),
	})
}

func prepareServiceAccount(_ *kind.Request, a, _ *serviceAccount) {
	for i, secret := range a.Secrets {
		a.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
	}
}

func warnServiceAccount(a, old *serviceAccount) []string {
	const annotation = "kubernetes.io/enforce-mountable-secrets"
	enforces := func(a *serviceAccount) bool { return a != nil && metav1.HasAnnotation(a.ObjectMeta, annotation) }
	if enforces(a) && !enforces(old) {
		return []string{"metadata.annotations[" + annotation + "]: deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets"}
	}
	return nil
}
