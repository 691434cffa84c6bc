package auth

import (
	"context"
	"crypto/subtle"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
)

const bootstrappers = "system:bootstrappers"

var (
	bootstrapToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([a-z0-9]{6})\.([a-z0-9]{16})$`) })
	bootstrapGroup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + bootstrappers + `:[a-z0-9:-]{0,255}[a-z0-9]$`) })
)

// bootstrapTokens are those with which nodes join. Each is a Secret in kube-system.
type bootstrapTokens struct {
	secrets *listers.Lister[*corev1.Secret]
}

func (b *bootstrapTokens) follow(api kind.API) {
	b.secrets = listers.Objects[*corev1.Secret](api, corev1.SchemeGroupVersion.WithResource("secrets"))
}

func (b *bootstrapTokens) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	parts := bootstrapToken().FindStringSubmatch(token)
	if parts == nil {
		return nil, false, nil
	}
	id, password := parts[1], parts[2]
	secret, err := b.secrets.Get(ctx, metav1.NamespaceSystem, "bootstrap-token-"+id)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, false, err
	}
	if err != nil || !vouchesFor(secret, id, password) {
		return nil, false, nil
	}
	groups := sets.New(bootstrappers)
	if extra := string(secret.Data["auth-extra-groups"]); extra != "" {
		for group := range strings.SplitSeq(extra, ",") {
			if !bootstrapGroup().MatchString(group) {
				return nil, false, nil
			}
			groups.Insert(group)
		}
	}
	return &authenticator.Response{User: &user.DefaultInfo{Name: "system:bootstrap:" + id, Groups: sets.List(groups)}}, true, nil
}

func vouchesFor(secret *corev1.Secret, id, password string) bool {
	if text := string(secret.Data["expiration"]); text != "" {
		if expiry, err := time.Parse(time.RFC3339, text); err != nil || time.Now().After(expiry) {
			return false
		}
	}
	return secret.Type == corev1.SecretTypeBootstrapToken && secret.DeletionTimestamp == nil &&
		string(secret.Data["token-id"]) == id && string(secret.Data["usage-bootstrap-authentication"]) == "true" &&
		subtle.ConstantTimeCompare(secret.Data["token-secret"], []byte(password)) == 1
}
