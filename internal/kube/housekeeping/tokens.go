package housekeeping

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/kube/housekeeping/work"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

var secrets = corev1.SchemeGroupVersion.WithResource("secrets")

// fillTokenSecrets gives each service-account-token Secret its token, and deletes it when its account is gone.
// A task is one Secret, or with no name those of a namespace. The cache picks them by type, so that no other is decoded here.
func fillTokenSecrets(h *house) controller {
	queue := newQueue[types.NamespacedName](h)
	changed := func(c change) {
		switch {
		case h.signToken == nil:
		case c.resource.is(secrets) && c.after != nil:
			queue.Add(types.NamespacedName{Namespace: c.namespace, Name: c.name})
		case c.resource.is(serviceAccounts) && c.after == nil:
			queue.Add(types.NamespacedName{Namespace: c.namespace})
		}
	}
	return controller{changed: changed, work: queue.Workers(concurrentWrites, func(ctx context.Context, task types.NamespacedName) error {
		picked := fields.Set{"type": string(corev1.SecretTypeServiceAccountToken)}
		if task.Name != "" {
			picked[metav1.ObjectNameField] = task.Name
		}
		found, err := kind.List[*corev1.Secret](ctx, h.api, kind.Ref{Resource: secrets, Namespace: task.Namespace}, kind.Selector{Fields: fields.SelectorFromSet(picked)})
		for _, secret := range found {
			err = errors.Join(err, work.UnlessNotFound(h.tendToken(ctx, secret)))
		}
		return err
	})}
}

func (h *house) tendToken(ctx context.Context, secret *corev1.Secret) error {
	if err := h.api.Sync(ctx); err != nil {
		return err
	}
	ref := h.writing(kind.Ref{Resource: secrets, Namespace: secret.Namespace, Name: secret.Name})
	name, uid := secret.Annotations[corev1.ServiceAccountNameKey], secret.Annotations[corev1.ServiceAccountUIDKey]
	account, err := kind.Get[*corev1.ServiceAccount](ctx, h.api, kind.Ref{Resource: serviceAccounts, Namespace: secret.Namespace, Name: name})
	switch {
	case apierrors.IsNotFound(err) && name == "default" && uid == "":
		return errors.New("the namespace's default ServiceAccount has yet to be made")
	case apierrors.IsNotFound(err) || err == nil && uid != "" && uid != string(account.UID):
		return h.api.Delete(ctx, ref, &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}})
	case err != nil:
		return err
	}
	missing, err := h.missingTokenData(account, secret)
	if len(missing) == 0 {
		return err
	}
	_, err = kind.Update(ctx, h.api, ref, func(current *corev1.Secret) error {
		if current.ResourceVersion != secret.ResourceVersion {
			return errOutdated
		}
		for key, value := range current.Data {
			if len(value) > 0 || missing[key] == nil {
				missing[key] = value
			}
		}
		current.Data, current.Annotations[corev1.ServiceAccountUIDKey] = missing, string(account.UID)
		return nil
	})
	return err
}

// missingTokenData replaces nothing that is there, or we and a real controller manager with another bundle would take turns for ever.
func (h *house) missingTokenData(account *corev1.ServiceAccount, secret *corev1.Secret) (map[string][]byte, error) {
	missing := map[string][]byte{}
	for key, value := range map[string]string{corev1.ServiceAccountRootCAKey: string(h.rootCA.Get()), corev1.ServiceAccountNamespaceKey: secret.Namespace} {
		if len(secret.Data[key]) == 0 && value != "" {
			missing[key] = []byte(value)
		}
	}
	if len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 {
		token, err := h.signToken(account, secret)
		if err != nil {
			return nil, err
		}
		missing[corev1.ServiceAccountTokenKey] = []byte(token)
	}
	return missing, nil
}
