package crd_test

import (
	"testing"

	"github.com/keelson/keelson/internal/kube/kinds/crd/crdtest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

// The answers come from kube-apiserver. To record them anew, run compat/crd with -rewrite.
func TestScripts(t *testing.T) { crdtest.Run(t, servertest.Start(t), "testdata", 0) }
