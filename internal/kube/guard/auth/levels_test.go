package auth_test

import (
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/guard/auth/authtest"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestScriptsOfEachLevel(t *testing.T) {
	for _, choice := range []level.Choice{{Level: 34, Switched: map[string]bool{"MutatingAdmissionPolicy": true}}, {Level: 35}, {Level: 36}, {Level: 37}} {
		leveltest.With(t, choice, func(t *testing.T) {
			authtest.RunLevel(t, "authtest/levels", choice.Level, func(flags ...string) *rest.Config { return servertest.Start(t, flags...) }, false)
		})
	}
}
