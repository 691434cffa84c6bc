package auth_test

import (
	"crypto"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/guard/auth/token"
	"github.com/keelson/keelson/internal/kube/kinds/builtin"
	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/must"
)

func start(t testing.TB) (*auth.Access, kind.API) {
	access, err := auth.New(auth.Config{ServiceAccounts: auth.NewTokenConfig(t)})
	must.Pass(t, err)
	api := registrytest.Start(t, builtin.Resources(builtin.Config{Access: access})...)
	must.Pass(t, access.Start(api))
	must.Pass(t, access.Bootstrap(t.Context(), api))
	return access, api
}

func rbacRef(resource, name string) kind.Ref {
	return kind.Ref{Resource: rbacv1.SchemeGroupVersion.WithResource(resource), Name: name}
}

func TestBootstrapRepairsTheDefaultsAndKeepsAdditions(t *testing.T) {
	access, api := start(t)
	ctx := t.Context()
	edit := func(name string, change func(*rbacv1.ClusterRole)) *rbacv1.ClusterRole {
		role, err := kind.Update(ctx, api, rbacRef("clusterroles", name), func(r *rbacv1.ClusterRole) error { change(r); return nil })
		must.Pass(t, err)
		return role
	}
	edit("system:discovery", func(r *rbacv1.ClusterRole) { r.Rules[0].NonResourceURLs = []string{"/added"} })
	protected := edit("system:monitoring", func(r *rbacv1.ClusterRole) {
		r.Rules, r.Annotations[rbacv1.AutoUpdateAnnotationKey] = nil, "false"
	})
	untouched := edit("admin", func(*rbacv1.ClusterRole) {})
	binding := rbacRef("clusterrolebindings", "system:discovery")
	must.Pass(t, api.Delete(ctx, binding, &metav1.DeleteOptions{}))
	_, err := api.Create(ctx, binding, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: binding.Name}, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "view"},
	})
	must.Pass(t, err)

	must.Pass(t, access.Bootstrap(ctx, api))
	for _, path := range []string{"/apis", "/added"} {
		must.Pass(t, access.Permit(ctx, &user.DefaultInfo{Name: "ann", Groups: []string{user.AllAuthenticated}}, &request.RequestInfo{Verb: "get", Path: path}))
	}
	for _, before := range []*rbacv1.ClusterRole{protected, untouched} {
		after, err := api.Get(ctx, rbacRef("clusterroles", before.Name))
		must.Pass(t, err)
		if after.GetResourceVersion() != before.ResourceVersion {
			t.Errorf("%s was rewritten", before.Name)
		}
	}
}

func TestHugeRoleIsRefusedQuickly(t *testing.T) {
	access, _ := start(t)
	many := slices.Repeat([]string{"x"}, 1000)
	err := access.Roles().Holds(&user.DefaultInfo{Name: "ann"}, "", []rbacv1.PolicyRule{{Verbs: many, APIGroups: many, Resources: many}})
	if err == nil || !strings.Contains(err.Error(), "too many") {
		t.Errorf("got %v", err)
	}
}

func TestTokensAreVerified(t *testing.T) {
	_, api := start(t)
	ctx := t.Context()
	_, err := api.Create(ctx, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"), Namespace: "a", Name: "b"},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}})
	must.Pass(t, err)
	authority := func(cfg token.Config) *token.Authority {
		a, err := token.NewAuthority(cfg)
		must.Pass(t, err)
		a.Follow(api, slog.Default())
		return a
	}
	issue := func(cfg token.Config) string {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: cfg.Issuers, ExpirationSeconds: new(int64(600))}}
		must.Pass(t, authority(cfg).Issue(ctx, "a", "b", request))
		return request.Status.Token
	}
	current, previous, foreign := auth.NewTokenConfig(t), auth.NewTokenConfig(t), auth.NewTokenConfig(t)
	current.OtherKeys = []crypto.PublicKey{previous.SigningKey.Public()}
	// resign changes one claim of a good token, and signs it under no key's ID.
	resign := func(cfg token.Config, claim string, value any) string {
		parsed, err := jwt.ParseSigned(issue(current), []jose.SignatureAlgorithm{jose.ES256})
		must.Pass(t, err)
		var claims map[string]any
		must.Pass(t, parsed.UnsafeClaimsWithoutVerification(&claims))
		claims[claim] = value
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: cfg.SigningKey}, nil)
		must.Pass(t, err)
		signed, err := jwt.Signed(signer).Claims(claims).Serialize()
		must.Pass(t, err)
		return signed
	}
	verifier := authority(current)
	for _, c := range []struct {
		name, token string
		good        bool
	}{
		{"the current key", issue(current), true},
		{"the previous key", issue(previous), true},
		{"no key ID", resign(previous, "jti", "x"), true},
		{"a foreign key", issue(foreign), false},
		{"a foreign key without ID", resign(foreign, "jti", "x"), false},
		{"another issuer", resign(current, "iss", "https://other.example.com"), false},
		{"no audience, which stands for this API", resign(current, "aud", []string{}), true},
		{"another audience", resign(current, "aud", []string{"other"}), false},
		{"expired", resign(current, "exp", time.Now().Add(-time.Hour).Unix()), false},
		{"not yet valid", resign(current, "nbf", time.Now().Add(time.Hour).Unix()), false},
	} {
		for range 2 { // The second time its signature is remembered.
			if _, ok, err := verifier.AuthenticateToken(ctx, c.token); ok != c.good {
				t.Errorf("%s: accepted is %t, with %v", c.name, ok, err)
			}
		}
	}
}

func BenchmarkPermit(b *testing.B) {
	for _, bindings := range []int{50, 5000} {
		b.Run(fmt.Sprint(bindings, " bindings"), func(b *testing.B) {
			access, api := start(b)
			for i := range bindings {
				name := fmt.Sprint("user-", i)
				_, err := api.Create(b.Context(), rbacRef("clusterrolebindings", name), &rbacv1.ClusterRoleBinding{
					ObjectMeta: metav1.ObjectMeta{Name: name},
					RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:aggregate-to-view"},
					Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}},
				})
				must.Pass(b, err)
			}
			who := &user.DefaultInfo{Name: "user-49", Groups: []string{user.AllAuthenticated}}
			info := &request.RequestInfo{IsResourceRequest: true, Verb: "get", APIGroup: "apps", Resource: "deployments", Namespace: "a"}
			for b.Loop() {
				if err := access.Permit(b.Context(), who, info); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
