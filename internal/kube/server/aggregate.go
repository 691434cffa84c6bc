package server

import (
	"slices"

	"github.com/keelson/keelson/internal/kube/publish/aggregation"
)

// aggregationConfig tells aggregated servers to trust whom this one does.
func (cfg *Config) aggregationConfig() aggregation.Config {
	c, front := cfg.Aggregation, cfg.Auth.FrontProxy
	t := &c.Trust
	t.ClientCA.File, t.ProxyCA.File = cfg.Auth.ClientCAFile, front.CAFile
	t.AllowedNames = slices.Concat(t.AllowedNames, front.AllowedNames)
	t.UsernameHeaders = slices.Concat(t.UsernameHeaders, front.UsernameHeaders)
	t.UIDHeaders = slices.Concat(t.UIDHeaders, front.UIDHeaders)
	t.GroupHeaders = slices.Concat(t.GroupHeaders, front.GroupHeaders)
	t.ExtraPrefixes = slices.Concat(t.ExtraPrefixes, front.ExtraPrefixes)
	return c
}
