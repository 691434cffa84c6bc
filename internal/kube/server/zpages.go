package server

import (
	"net/http"
	"sync"

	"k8s.io/apiserver/pkg/server/flagz"
	"k8s.io/apiserver/pkg/server/statusz"
	"k8s.io/component-base/compatibility"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// component is the name that the two pages give the server.
const component = "apiserver"

// FlagValues returns each flag's value as text.
type FlagValues func() map[string]string

// GetFlagz is for the library.
func (f FlagValues) GetFlagz() map[string]string { return f() }

// installZPages adds /flagz and /statusz, which are built when they are first asked for.
func (s *server) installZPages(paths *pathMux) {
	pages := sync.OnceValue(func() *http.ServeMux {
		mux := http.NewServeMux()
		flagz.Install(mux, component, s.cfg.Insight.Flags)
		version := compatibility.NewEffectiveVersionFromString(level.Served().Release(), "", "")
		statusz.Install(mux, component, statusz.NewRegistry(version, statusz.WithListedPaths(paths.listed)))
		return mux
	})
	serve := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { pages().ServeHTTP(w, req) })
	if level.Enabled("ComponentFlagz") && s.cfg.Insight.Flags != nil {
		paths.Handle(flagz.DefaultFlagzPath, serve)
	}
	if level.Enabled("ComponentStatusz") {
		paths.Handle(statusz.DefaultStatuszPath, serve)
	}
}
