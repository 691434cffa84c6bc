package server

import (
	"runtime"
	"runtime/debug"
	"strconv"

	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// Version is the answer to /version. Clients take it for Kubernetes' own and compare it,
// so Keelson's name is build metadata, which no comparison looks at.
func Version(l level.Level) version.Info {
	minor := strconv.Itoa(int(l))
	info := version.Info{
		Major: "1", Minor: minor,
		EmulationMajor: "1", EmulationMinor: minor,
		MinCompatibilityMajor: "1", MinCompatibilityMinor: strconv.Itoa(int(l) - 1),
		GitVersion:   "v" + l.Release() + "+keelson",
		GitTreeState: "archive",
		BuildDate:    "1970-01-01T00:00:00Z",
		GoVersion:    runtime.Version(),
		Compiler:     runtime.Compiler,
		Platform:     runtime.GOOS + "/" + runtime.GOARCH,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				info.GitCommit = setting.Value
			case "vcs.time":
				info.BuildDate = setting.Value
			case "vcs.modified":
				info.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
			}
		}
	}
	return info
}
