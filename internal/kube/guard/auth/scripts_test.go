package auth_test

import (
	"testing"

	"github.com/keelson/keelson/internal/kube/guard/auth/authtest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestScripts(t *testing.T) {
	authtest.Run(t, "authtest/testdata", servertest.Start(t), false)
}

func TestConfiguredScripts(t *testing.T) {
	for dir, flags := range map[string]string{"scripts": "flags", "older": "older-flags"} {
		t.Run(dir, func(t *testing.T) {
			site := newSite(t)
			site.Run(t, "authtest/configured/"+dir, servertest.Start(t, site.Flags(t, flags)...), false)
		})
	}
}

func newSite(t *testing.T) *authtest.Site { return authtest.NewSite(t, "authtest/configured/files") }
