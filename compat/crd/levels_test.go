package crd_test

import (
	"testing"
	"time"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/kinds/crd/crdtest"
	"github.com/keelson/keelson/internal/kube/model/level"
)

func TestTheNewestReferenceGivesItsScriptsAnswers(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	crdtest.Run(t, harness.StartReference(t).Config, "../../internal/kube/kinds/crd/levels", time.Second)
}
