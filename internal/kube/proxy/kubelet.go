package proxy

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// kubeletOf returns the root of a Node's kubelet.
func (p *Proxy) kubeletOf(r *kind.Request, name string) (*url.URL, error) {
	node, err := current[*corev1.Node](r, "nodes", "", name)
	if err != nil {
		return nil, err
	}
	port := cmp.Or(max(node.Status.DaemonEndpoints.KubeletEndpoint.Port, 0), p.cfg.KubeletPort)
	for _, preferred := range p.cfg.AddressTypes {
		for _, address := range node.Status.Addresses {
			if address.Type == preferred {
				root := url.URL{Scheme: "https", Host: net.JoinHostPort(address.Address, strconv.Itoa(int(port)))}
				return url.Parse(root.String()) // A Node's address can be any text.
			}
		}
	}
	return nil, fmt.Errorf("no preferred addresses found; known addresses: %v", node.Status.Addresses)
}

// locate returns the URL at which a Pod's kubelet does something for it, or for one of its containers.
func (p *Proxy) locate(r *kind.Request, pod *corev1.Pod, action, container string, query url.Values) (*url.URL, error) {
	if pod.Spec.NodeName == "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("pod %s does not have a host assigned", pod.Name))
	}
	target, err := p.kubeletOf(r, pod.Spec.NodeName)
	if err != nil {
		return nil, err
	}
	target.Path, target.RawQuery = path.Join("/", action, pod.Namespace, pod.Name, container), query.Encode()
	return target, nil
}

// containerOf returns the request's Pod and the container that is meant, which needn't be named if it is the only one.
func containerOf(r *kind.Request, name string) (*corev1.Pod, string, error) {
	pod, err := current[*corev1.Pod](r, "pods", r.Namespace, r.Name)
	if err != nil {
		return nil, "", err
	}
	var names []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		names = append(names, c.Name)
	}
	switch {
	case name == "" && len(pod.Spec.Containers) == 1:
		return pod, pod.Spec.Containers[0].Name, nil
	case name == "":
		return nil, "", apierrors.NewBadRequest(fmt.Sprintf("a container name must be specified for pod %s, choose one of: [%s]", pod.Name, strings.Join(names, " ")))
	case !slices.Contains(names, name):
		return nil, "", apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name))
	}
	return pod, name, nil
}

// isSet reads a switch in a query as kube-apiserver does: whatever is there and isn't "0" or "false" is true.
func isSet(query url.Values, name string) bool {
	value := query.Get(name)
	return query.Has(name) && value != "0" && !strings.EqualFold(value, "false")
}

// switches is a query that gives value to each name that is on.
func switches(value string, on map[string]bool) url.Values {
	query := url.Values{}
	for name, set := range on {
		if set {
			query.Set(name, value)
		}
	}
	return query
}
