package housekeeping_test

import (
	"bytes"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/kube/housekeeping"
	"github.com/keelson/keelson/internal/kube/housekeeping/housetest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
	"github.com/keelson/keelson/internal/must"
)

func TestTokenInASecretAuthenticates(t *testing.T) {
	config := servertest.StartWithControllers(t, housekeeping.All())
	housetest.Play(t, config, "new", `
		create namespaces/$ns
		create secrets/s {type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: default}}}
		want secrets/s {data: {namespace: bmV3}}`)
	client := kubernetes.NewForConfigOrDie(config)
	data := must.Get(client.CoreV1().Secrets("new").Get(t.Context(), "s", metav1.GetOptions{})).Data
	review := must.Get(client.AuthenticationV1().TokenReviews().Create(t.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: string(data["token"])}}, metav1.CreateOptions{}))
	if review.Status.User.Username != "system:serviceaccount:new:default" || !bytes.Equal(data["ca.crt"], config.CAData) {
		t.Errorf("the token gives %+v, and the bundle is %q", review.Status, data["ca.crt"])
	}
}
