package crd_test

import (
	"testing"

	"github.com/keelson/keelson/internal/kube/kinds/crd/crdtest"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/server/servertest"
)

// These answers come from the newest kube-apiserver, as those of TestScripts do from the oldest.
func TestScriptsOfTheNewestLevel(t *testing.T) {
	leveltest.At(t, func(t *testing.T) { crdtest.Run(t, servertest.Start(t), "levels", 0) }, level.Newest)
}

// kube-apiserver applies the gate only to writes that can't set the status anyway.
func TestObservedGenerationsAreKeptWhileTheirGateIsOff(t *testing.T) {
	leveltest.At(t, func(t *testing.T) { crdtest.Run(t, servertest.Start(t), "levels/generations", 0) }, 35)
}
