//go:build rig

package cluster

import (
	"path/filepath"
	"regexp"

	"github.com/keelson/keelson/compat/harness"
)

// A move takes the steps of docs/migrate.md, with the commands that keelson migrate check prints.
type move struct {
	*rig
	nodes []string
	// reports holds what the check printed on each node.
	reports map[string]string
	// folder is where the commands run. The nodes share it, which saves copying the snapshot.
	folder string
}

type step struct {
	name string
	do   func()
}

func (r *rig) planMove(nodes ...string) *move {
	m := &move{rig: r, nodes: nodes, reports: map[string]string{}, folder: r.TempDir()}
	r.run("load", r.buildImage())
	for _, node := range nodes {
		m.reports[node] = m.paste(node, harness.Shown(r, "migrate.md", "Check"))
	}
	r.Log(m.reports["1"])
	return m
}

func (m *move) steps() []step {
	etcd, apiServer := m.imageOf("etcd"), m.imageOf("kube-apiserver")
	return []step{
		{"to Keelson's API server", func() { m.swapAPIServers(keelsonImage) }},
		{"to Keelson's store", func() { m.swapStore(keelsonImage, "keelson") }},
		{"back to kube-apiserver", func() { m.swapAPIServers(apiServer) }},
		{"back to etcd", func() { m.swapStore(etcd, "etcdutl") }},
	}
}

// paste runs commands as a user would, with keelson on the PATH.
func (m *move) paste(node, commands string) string {
	return m.shell(node, "cd "+m.folder+"; PATH="+filepath.Dir(harness.Keelson(m))+":$PATH; "+commands)
}

// printed returns the commands of a node's report that begin as the pattern says, up to the end of the last one's flags.
func (m *move) printed(node, pattern string) string {
	commands := regexp.MustCompile(pattern + ` move\.db( \\\n +--\S+)+`).FindString(m.reports[node])
	if commands == "" {
		m.Fatalf("the report lacks %s:\n%s", pattern, m.reports[node])
	}
	return commands
}

func (m *move) swapAPIServers(image string) {
	for _, node := range m.nodes {
		m.stopStatic(node, "kube-apiserver")
		m.startStatic(node, "kube-apiserver", image)
		m.awaitReady(node, "kube-apiserver")
	}
}

// swapStore goes through a snapshot, which tool, the new store's own, turns into data directories.
func (m *move) swapStore(image, tool string) {
	apiServer := m.imageOf("kube-apiserver")
	for _, node := range m.nodes {
		m.stopStatic(node, "kube-apiserver")
	}
	m.paste("1", m.printed("1", `keelson snapshot save`))
	for _, node := range m.nodes {
		m.stopStatic(node, "etcd")
		m.paste(node, m.printed(node, `mv .*\n +`+tool+` snapshot restore`))
	}
	for _, node := range m.nodes {
		m.startStatic(node, "etcd", image)
	}
	for _, node := range m.nodes {
		m.awaitReady(node, "etcd")
		m.startStatic(node, "kube-apiserver", apiServer)
	}
	for _, node := range m.nodes {
		m.awaitReady(node, "kube-apiserver")
	}
}
