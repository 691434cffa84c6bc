package datalevel

import (
	"errors"
	"log/slog"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/registry/registrytest"
	"github.com/keelson/keelson/internal/must"
)

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		data  Data
		asked level.Level
		use   Use
		want  string
	}{
		{Data{}, 0, Owned, "^1.37$"},
		{Data{}, 35, Shared, "^1.35$"},
		{Data{Inferred: 34}, 0, Owned, "^1.34$"},
		{Data{Inferred: 36}, 0, Shared, "^1.36$"},
		{Data{35, 35}, 0, Shared, "^1.35$"},
		{Data{35, 35}, 36, Owned, "^1.36$"},
		{Data{35, 35}, 37, Owned, "1.37 would skip a level: .* one of 1.35, 1.36$"},
		{Data{35, 35}, 34, Owned, "can't be served at 1.34: .* one of 1.35, 1.36$"},
		{Data{35, 35}, 34, Shared, "^1.34$"},
		{Data{Inferred: 37}, 35, Shared, "can't be served at 1.35: .* one of 1.36, 1.37$"},
		{Data{34, 35}, 0, Shared, "^1.34$"},
		{Data{34, 36}, 0, Shared, "can't be served at 1.34"},
		{Data{34, 36}, 0, Owned, "^1.34$"},
		{Data{34, 36}, 0, Copied, "^1.36$"},
		{Data{38, 38}, 0, Owned, "upgrade Keelson"},
		{Data{38, 38}, 0, Shared, "can't be served at 1.38: .* one of 1.37$"},
		{Data{38, 38}, 37, Shared, "^1.37$"},
	} {
		chosen, err := c.data.Choose(c.asked, c.use)
		got := chosen.String()
		if err != nil {
			got = err.Error()
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%+v, asked for %s, use %d: got %q, want %s", c.data, c.asked, c.use, got, c.want)
		}
	}
}

// rolesOf returns a level's ClusterRoles, by their keys.
func rolesOf(l level.Level) map[string][]byte {
	stored := map[string][]byte{}
	for _, role := range l.DefaultRoles() {
		if name, found := strings.CutPrefix(role.Head, "ClusterRole "); found {
			stored["clusterroles/"+name] = []byte(strings.Join(role.Parts, "\n"))
		}
	}
	return stored
}

func wantInferred(t *testing.T, what string, stored map[string][]byte, want level.Level) {
	t.Helper()
	if got := must.Get(Read(func(name string) ([]byte, error) { return stored[name], nil })); got != (Data{Inferred: want}) {
		t.Errorf("%s: got %+v, want %s", what, got, want)
	}
}

func TestTheDefaultRolesTellTheLevel(t *testing.T) {
	for _, l := range level.All() {
		wantInferred(t, "every level needs a signature", rolesOf(l), l)
	}
}

func TestSwitchedGatesDoNotHideTheLevel(t *testing.T) {
	early := rolesOf(37)
	maps.Copy(early, rolesOf(36))
	wantInferred(t, "1.36 with the features of 1.37", early, 36)

	sparing := rolesOf(37)
	delete(sparing, "clusterroles/system:controller:podcertificaterequestcleaner")
	wantInferred(t, "1.37 without Pod certificates", sparing, 37)

	const scheduler, nodeController = "clusterroles/system:kube-scheduler", "clusterroles/system:controller:node-controller"
	sparing = rolesOf(36)
	sparing[scheduler] = rolesOf(35)[scheduler]
	wantInferred(t, "1.36 without the finer authorization of claims", sparing, 36)

	emulating := rolesOf(36)
	emulating[nodeController] = rolesOf(37)[nodeController]
	wantInferred(t, "1.37 that emulates 1.36", emulating, 36)
}

func TestTheNamesOfEncryptedRolesTellMostLevels(t *testing.T) {
	for l, want := range map[level.Level]level.Level{34: 34, 35: 34, 36: 36, 37: 37} {
		stored := rolesOf(l)
		for name := range stored {
			stored[name] = []byte("k8s:enc:aescbc:v1:key:")
		}
		wantInferred(t, l.String(), stored, want)
	}
}

func TestTheRecordOnlyRises(t *testing.T) {
	backend := registrytest.NewBackend(t)
	var log strings.Builder
	choose := func(asked level.Level) *Keeper {
		k := &Keeper{Backend: backend, Prefix: "/registry", Logger: slog.New(slog.NewTextHandler(&log, nil))}
		must.Get(k.Choose(t.Context(), asked))
		return k
	}
	// All three find the store empty.
	first, second, third := choose(35), choose(34), choose(37)
	must.Do(first.Record(t.Context()))
	must.Do(second.Record(t.Context()))
	if err := third.Record(t.Context()); err == nil {
		t.Error("1.37 was recorded over 1.35")
	}
	if got := choose(0).served; got != 35 {
		t.Errorf("the store is at %s, want 1.35", got)
	}
	must.Do(second.look(t.Context()))
	if !strings.Contains(log.String(), "served=1.34 data=1.35") {
		t.Errorf("the server that fell behind didn't say so:\n%s", &log)
	}
	must.Do(choose(36).Record(t.Context()))
	if err := second.look(t.Context()); !errors.Is(err, ErrOutdated) {
		t.Errorf("two levels behind: got %v", err)
	}
	must.Do(choose(35).Record(t.Context()))
	if got := choose(0).served; got != 36 || !strings.Contains(log.String(), "served=1.35 data=1.36") {
		t.Errorf("the store is at %s, want 1.36 and a warning:\n%s", got, &log)
	}
}
