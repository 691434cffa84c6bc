package token

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/warning"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const (
	// ProjectedSeconds is the lifetime asked for the token that every Pod is given. The odd
	// number marks it: it lasts a year, for the sake of programs that read it only once.
	ProjectedSeconds = 3607
	extendedLifetime = 365 * 24 * time.Hour
)

// Issue fills in the status of a valid request for a token of that ServiceAccount. It must name its audiences.
func (a *Authority) Issue(ctx context.Context, namespace, name string, request *authenticationv1.TokenRequest) error {
	if err := a.api.Sync(ctx); err != nil {
		return err
	}
	account, err := a.accounts.Get(ctx, namespace, name)
	if err != nil {
		return err
	}
	if request.UID != "" && request.UID != account.uid {
		return apierrors.NewConflict(schema.GroupResource{Group: authenticationv1.GroupName, Resource: "TokenRequest"}, name,
			fmt.Errorf("the UID in the token request (%s) does not match the UID of the service account (%s)", request.UID, account.uid))
	}
	spec := &request.Spec
	bound := binding{Namespace: namespace, ServiceAccount: object{name, account.uid}}
	if spec.BoundObjectRef != nil {
		if err := a.bind(ctx, &bound, spec.BoundObjectRef); err != nil {
			return err
		}
	}

	if limit := int64(a.cfg.MaxLifetime.Seconds()); limit > 0 && *spec.ExpirationSeconds > limit {
		warning.AddWarning(ctx, "", fmt.Sprintf("requested expiration of %d seconds shortened to %d seconds", *spec.ExpirationSeconds, limit))
		spec.ExpirationSeconds = &limit
	}
	now, id := time.Now(), string(uuid.NewUUID())
	promised := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	expiry := promised
	foreign := func(audience string) bool { return !slices.Contains(a.audiences, audience) }
	if !a.cfg.NoExtension && bound.Pod != nil && *spec.ExpirationSeconds == ProjectedSeconds && !slices.ContainsFunc(spec.Audiences, foreign) {
		bound.WarnAfter, expiry = jwt.NewNumericDate(promised), now.Add(extendedLifetime)
		if external := a.cfg.External; external != nil {
			expiry = now.Add(min(extendedLifetime, external.MaxLifetime))
		}
	}
	signed, err := sign(ctx, a, claims{Kubernetes: bound, Claims: jwt.Claims{
		Issuer:    a.issuers[0],
		Subject:   serviceaccount.MakeUsername(namespace, name),
		ID:        id,
		IssuedAt:  jwt.NewNumericDate(now),
		NotBefore: jwt.NewNumericDate(now),
		Expiry:    jwt.NewNumericDate(expiry),
	}}, audienceList{spec.Audiences})
	if err != nil {
		return fmt.Errorf("sign a token: %w", err)
	}
	audit.AddAuditAnnotation(ctx, serviceaccount.IssuedCredentialIDAuditAnnotationKey, "JTI="+id)
	request.Namespace, request.Name, request.UID, request.CreationTimestamp = namespace, name, account.uid, metav1.NewTime(now)
	request.Status = authenticationv1.TokenRequestStatus{Token: signed, ExpirationTimestamp: metav1.NewTime(promised)}
	return nil
}

// audienceList keeps a single audience in a list, where the library would write a bare string.
type audienceList struct {
	Audiences []string `json:"aud"`
}

func (a *Authority) bind(ctx context.Context, b *binding, ref *authenticationv1.BoundObjectReference) error {
	var uid types.UID
	switch gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind); gvk.GroupKind() {
	case schema.GroupKind{Kind: "Pod"}:
		if err := a.bindPod(ctx, b, ref.Name); err != nil {
			return err
		}
		uid = b.Pod.UID
	case schema.GroupKind{Kind: "Secret"}:
		secret, err := a.secrets.Get(ctx, b.Namespace, ref.Name)
		if err != nil {
			return err
		}
		uid, b.Secret = secret.uid, &object{ref.Name, secret.uid}
	case schema.GroupKind{Kind: "Node"}:
		node, err := a.nodes.Get(ctx, "", ref.Name)
		if err != nil {
			return err
		}
		uid, b.Node = node.uid, &object{ref.Name, node.uid}
	default:
		return apierrors.NewBadRequest("cannot bind token to object of type " + gvk.String())
	}
	if ref.UID != "" && ref.UID != uid {
		return apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name, fmt.Errorf(
			"the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID))
	}
	return nil
}

func (a *Authority) bindPod(ctx context.Context, b *binding, name string) error {
	pod, err := kind.Get[*corev1.Pod](ctx, a.api, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: b.Namespace, Name: name})
	if err != nil {
		return err
	}
	if pod.Spec.ServiceAccountName != b.ServiceAccount.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot bind token for serviceaccount %q to pod running with different serviceaccount name.", b.ServiceAccount.Name))
	}
	b.Pod = &object{name, pod.UID}
	if pod.Spec.NodeName == "" {
		return nil
	}
	// The node is named for the token's readers, even before it has registered.
	node, err := a.nodes.Get(ctx, "", pod.Spec.NodeName)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	b.Node = &object{pod.Spec.NodeName, node.uid}
	return nil
}
