package server

import (
	"runtime"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/version"
)

// Version is the answer to /version. Clients take it for Kubernetes' own and compare it,
// so Keelson's name is build metadata, which no comparison looks at.
func Version() version.Info {
	info := version.Info{
		Major: "1", Minor: "34",
		EmulationMajor: "1", EmulationMinor: "34",
		MinCompatibilityMajor: "1", MinCompatibilityMinor: "33",
		GitVersion:   "v1.34.3+keelson",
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
