package server

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
)

// LocalPorts sends the calls for webhooks' Services to ports of this machine. The zero name stands for every other Service.
type LocalPorts map[types.NamespacedName]uint16

// anyServiceName is what the server for every other Service must have in its certificate, which can't list them all.
const anyServiceName = "localhost"

// Has reports whether a Service leads to a local port.
func (p LocalPorts) Has(namespace, name string) bool { return p.portOf(namespace, name) != 0 }

func (p LocalPorts) portOf(namespace, name string) uint16 {
	return cmp.Or(p[types.NamespacedName{Namespace: namespace, Name: name}], p[types.NamespacedName{}])
}

// ServerNames are the names by which the local servers are verified.
func (p LocalPorts) ServerNames() []string {
	names := []string{anyServiceName, "127.0.0.1"}
	for service := range p {
		if service.Name != "" {
			names = append(names, service.Name+"."+service.Namespace+".svc")
		}
	}
	return names
}

// LocalWebhooks is for tests, whose webhooks run beside the plane and not in Pods.
type LocalWebhooks struct {
	Ports LocalPorts
	// Authority is trusted beside a webhook's own caBundle. It is in PEM.
	Authority []byte
}

// trust completes the configuration of a Service's client.
func (l LocalWebhooks) trust(client *rest.Config, namespace, name string) {
	if !l.Ports.Has(namespace, name) {
		return
	}
	client.CAData = slices.Concat(client.CAData, l.Authority)
	if l.Ports[types.NamespacedName{Namespace: namespace, Name: name}] == 0 {
		client.ServerName = anyServiceName
	}
}

// A localResolver finds the local ports, whether or not their Services exist, and leaves the rest to another.
type localResolver struct {
	ports LocalPorts
	rest  webhook.ServiceResolver
}

func (r localResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	if local := r.ports.portOf(namespace, name); local != 0 {
		return &url.URL{Scheme: "https", Host: net.JoinHostPort("127.0.0.1", strconv.Itoa(int(local)))}, nil
	}
	return r.rest.ResolveEndpoint(namespace, name, port)
}
