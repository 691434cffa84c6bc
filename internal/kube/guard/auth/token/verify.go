package token

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/model/listers"
)

// leeway forgives clocks that differ. It is also how long a token outlives the deletion timestamp of its object.
const leeway = time.Minute

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// AuthenticateToken verifies a token for the audiences in ctx, or else for this API.
// The token of another issuer is no error: it is left to other authenticators.
func (a *Authority) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	c, err := a.open(token)
	if c == nil {
		return nil, false, err
	}
	wanted, ok := authenticator.AudiencesFrom(ctx)
	if !ok {
		wanted = a.audiences
	}
	given := authenticator.Audiences(c.Audience)
	if len(given) == 0 {
		given = a.audiences
	}
	audiences := given.Intersect(wanted)
	if len(audiences) == 0 {
		return nil, false, fmt.Errorf("token audiences %q is invalid for the target audiences %q", []string(given), []string(wanted))
	}
	who, err := a.bearer(ctx, token, c)
	if err != nil {
		return nil, false, err
	}
	return &authenticator.Response{User: who, Audiences: audiences}, true, nil
}

func (a *Authority) bearer(ctx context.Context, token string, c *claims) (user.Info, error) {
	if c.Issuer != legacyIssuer {
		if err := a.stillValid(ctx, c); err != nil {
			return nil, err
		}
		c.noteIfStale(ctx)
		return c.user(), nil
	}
	who, err := c.legacyUser()
	if err == nil && !a.cfg.NoLookup {
		err = a.legacy.stillValid(ctx, token, &c.legacyClaims)
	}
	return who, err
}

// open returns the claims of a token that one of our keys signed.
func (a *Authority) open(token string) (*claims, error) {
	set := a.keys()
	if known, ok := set.verified.Get(token); ok {
		return known.(*claims), nil
	}
	var unverified jwt.Claims
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&unverified) != nil {
		return nil, nil
	}
	if unverified.Issuer != legacyIssuer && !slices.Contains(a.issuers, unverified.Issuer) {
		return nil, nil
	}
	id := parsed.Headers[0].KeyID
	keys, remember := set.public, len(token) <= maxVerifiedBytes
	if a.cfg.External != nil { // It may withdraw a key at any time.
		keys, remember = a.cfg.External.current(id, fetchPause).all, false
	}
	for _, key := range keys {
		c := &claims{}
		if (id == "" || id == key.KeyID) && parsed.Claims(key, c) == nil {
			if remember {
				set.verified.Add(token, c)
			}
			return c, nil
		}
	}
	return nil, errors.New("invalid signature: none of this server's ServiceAccount keys signed the token")
}

func (a *Authority) stillValid(ctx context.Context, c *claims) error {
	switch err := c.ValidateWithLeeway(jwt.Expected{}, leeway); {
	case errors.Is(err, jwt.ErrExpired):
		return errors.New("service account token has expired")
	case errors.Is(err, jwt.ErrIssuedInTheFuture):
		return errors.New("service account token is issued in the future")
	case err != nil:
		return errors.New("service account token is not valid yet")
	}
	b := &c.Kubernetes
	account, err := a.accounts.Get(ctx, b.Namespace, b.ServiceAccount.Name)
	if err != nil {
		return err
	}
	if err := account.sustains("service account", "claim", &b.ServiceAccount); err != nil {
		return err
	}
	if err := stillThere(ctx, a.secrets, "secret", b.Namespace, b.Secret); err != nil {
		return err
	}
	if b.Pod == nil {
		return stillThere(ctx, a.nodes, "node", "", b.Node)
	}
	return stillThere(ctx, a.pods, "pod", b.Namespace, b.Pod) // Its node is only information.
}

// noteIfStale shows in the audit log which programs still use a token past the time that they asked for.
func (c *claims) noteIfStale(ctx context.Context) {
	if c.Kubernetes.WarnAfter == nil {
		return
	}
	if late := time.Since(c.Kubernetes.WarnAfter.Time()); late > 0 {
		audit.AddAuditAnnotation(ctx, "authentication.k8s.io/stale-token",
			fmt.Sprintf("subject: %s, seconds after warning threshold: %d", c.Subject, int64(late.Seconds())))
	}
}

var errInvalidated = errors.New("service account token has been invalidated")

func stillThere(ctx context.Context, lives *listers.Lister[life], what, namespace string, bound *object) error {
	if bound == nil {
		return nil
	}
	l, err := lives.Get(ctx, namespace, bound.Name)
	if apierrors.IsNotFound(err) {
		return errInvalidated
	} else if err != nil {
		return err
	}
	return l.sustains(what, "service account "+what+" ref claim", bound)
}

func (l life) sustains(what, claim string, bound *object) error {
	if l.uid != bound.UID {
		return fmt.Errorf("%s UID (%s) does not match %s (%s)", what, l.uid, claim, bound.UID)
	}
	if l.deleted != nil && time.Since(l.deleted.Time) > leeway {
		return errInvalidated
	}
	return nil
}

func (c *claims) user() user.Info {
	b := &c.Kubernetes
	info := serviceaccount.ServiceAccountInfo{Namespace: b.Namespace, Name: b.ServiceAccount.Name, UID: string(b.ServiceAccount.UID)}
	if c.ID != "" {
		info.CredentialID = "JTI=" + c.ID
	}
	if b.Pod != nil {
		info.PodName, info.PodUID = b.Pod.Name, string(b.Pod.UID)
	}
	if b.Node != nil {
		info.NodeName, info.NodeUID = b.Node.Name, string(b.Node.UID)
	}
	return info.UserInfo()
}
