package migrate

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/shell"
)

const steps = `
Each can move without the other. Keep copies of the manifests outside their folder.

The API server, over: on one control-plane node at a time,
  1. set the image in {apiserver} to Keelson's, with the tag that ends in -k8s{level};
  2. wait until /readyz answers there.
Back: return to the image {apiserver-image}. Both read and write the same data.

The store, over: all members at once, since etcd and Keelson members don't mix. Pods keep running, but the API is down.
  1. On every control-plane node, move {apiserver} out of its folder, and wait until the server has stopped.
     Stop every other client that writes to the store, or close its client port to other machines.
  2. On one node, save a snapshot, and copy it to the others:
       keelson snapshot save move.db{endpoint-flag}{client-flags}
     See that nothing has written since. If something has, stop it and save again:
       keelson migrate verify --to=move.db{from-flag}{client-flags}
  3. On every node, move {etcd} out of its folder, and wait until the member has stopped. Then, with that node's
     own name and URL, and with every member in --initial-cluster{caution}:
       mv {data-dir} {etcd-data-dir}
       keelson snapshot restore move.db{restore-flags}
     On the node whose member stopped last, see that it took no write after the snapshot:
       keelson migrate verify --to=move.db --from={etcd-db}
  4. Set the image in {etcd} to Keelson's, and put it back. Once the members are ready, see that they have everything:
       keelson migrate verify --from=move.db{to-flag}{client-flags}
  5. Put {apiserver} back, and let the other clients in. Only now is {etcd-data-dir} of no more use.
Back: the same steps with the image {etcd-image}, and in the third only this, with etcd's own etcdutl:
       mv {data-dir} {keelson-data-dir}
       etcdutl snapshot restore move.db{restore-flags}
`

func (r *Report) writeSteps(b *strings.Builder) {
	store := r.store
	dataDir := strings.TrimSuffix(store.onNode(store.flag("data-dir", "/var/lib/etcd")), "/")
	clientFile := func(name string) string { return r.apiServer.onNode(r.apiServer.flag(name, "")) }
	endpoint, _, _ := strings.Cut(r.apiServer.flag("etcd-servers", store.flag("advertise-client-urls", "URL")), ",")
	storeFile, storeImage := store.origin("etcd")
	serverFile, serverImage := r.apiServer.origin("kube-apiserver")
	cluster, caution := strings.Join(r.peers, ","), ""
	if cluster == "" {
		cluster, caution = store.flag("initial-cluster", "NAME=PEER-URL"), " (add those that the manifest lacks)"
	}
	served := "LEVEL"
	if r.objects != nil {
		served = level.Served().String()
	} else if r.apiServer != nil && r.apiServer.level != 0 {
		served = r.apiServer.level.String()
	}
	b.WriteString(strings.NewReplacer(
		"{level}", served,
		"{etcd}", storeFile, "{etcd-image}", storeImage, "{apiserver}", serverFile, "{apiserver-image}", serverImage,
		"{data-dir}", shell.Quote(dataDir), "{etcd-data-dir}", shell.Quote(dataDir+".before"), "{keelson-data-dir}", shell.Quote(dataDir+".keelson"),
		"{caution}", caution,
		"{etcd-db}", shell.Quote(dataDir+".before/member/snap/db"),
		"{endpoint-flag}", option("endpoints", endpoint), "{from-flag}", option("from", endpoint), "{to-flag}", option("to", endpoint),
		"{client-flags}", option("cacert", clientFile("etcd-cafile"))+
			option("cert", clientFile("etcd-certfile"))+option("key", clientFile("etcd-keyfile")),
		"{restore-flags}", option("data-dir", dataDir)+option("name", store.flag("name", "NAME"))+
			option("initial-advertise-peer-urls", store.flag("initial-advertise-peer-urls", "PEER-URL"))+
			option("initial-cluster", cluster),
	).Replace(steps))
}

// origin names a component's manifest and image, or kubeadm's if it wasn't found.
func (c *component) origin(program string) (file, image string) {
	if c == nil {
		return program + ".yaml", "of " + program
	}
	return filepath.Base(c.file), c.image
}

func option(name, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(" \\\n         --%s=%s", name, shell.Quote(value))
}
