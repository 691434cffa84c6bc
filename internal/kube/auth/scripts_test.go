package auth_test

import (
	"testing"

	"github.com/keelson/keelson/internal/kube/auth/authtest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

func TestScripts(t *testing.T) {
	authtest.Run(t, "authtest/testdata", servertest.Start(t), false)
}
