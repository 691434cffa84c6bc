package main

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/must"
)

func TestAPIServerAuthorizesByDefault(t *testing.T) {
	_, collector := startCollector(t)
	_, urls := startMembers(t, []string{"only"})
	_, kubeconfig := startAPIServer(t, urls[0], collector)
	config := must.Get(clientcmd.BuildConfigFromFlags("", kubeconfig))
	for token, forbidden := range map[string]bool{"admin": false, "guest": true, "": true} {
		config.BearerToken = token
		_, err := must.Get(kubernetes.NewForConfig(config)).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		if apierrors.IsForbidden(err) != forbidden || !forbidden && err != nil {
			t.Errorf("listing Secrets with the token %q: %v", token, err)
		}
	}
}
