package builtin

import (
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/kube/guard/auth"
	"github.com/keelson/keelson/internal/kube/model/kind"
)

func tokenReviews(access *auth.Access) *kind.Resource {
	type review = *authenticationv1.TokenReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authenticationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "tokenreviews"},
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			if obj.Spec.Token == "" {
				return nil, apierrors.NewBadRequest("token is required for TokenReview in authentication")
			}
			if response, ok, err := access.ReviewToken(r, obj.Spec.Token, obj.Spec.Audiences); ok {
				obj.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(response.User), Audiences: response.Audiences}
			} else {
				obj.Status = authenticationv1.TokenReviewStatus{Error: utilerrors.NewAggregate([]error{errors.New("invalid bearer token"), err}).Error()}
			}
			return obj, nil
		},
	})
}

func selfSubjectReviews() *kind.Resource {
	type review = *authenticationv1.SelfSubjectReview
	return kind.Single(kind.Spec[review]{
		GroupVersion: authenticationv1.SchemeGroupVersion,
		Names:        kind.Names{Plural: "selfsubjectreviews"},
		Answer: func(r *kind.Request, obj review) (runtime.Object, error) {
			return &authenticationv1.SelfSubjectReview{
				TypeMeta:   obj.TypeMeta,
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Now()},
				Status:     authenticationv1.SelfSubjectReviewStatus{UserInfo: userInfo(r.User)},
			}, nil
		},
	})
}

func userInfo(who user.Info) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range who.GetExtra() {
		info.Extra[key] = values
	}
	return info
}
