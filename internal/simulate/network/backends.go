package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/simulate/cluster"
)

// A pool is those of a Service's Pods that have the same ports, in the order of their names.
type pool struct {
	ports    []corev1.EndpointPort
	backends []backend
}

type backend struct {
	pod *corev1.Pod
	ip  string
}

// poolsOf returns the Pods behind a Service that have an address of one family.
func (n *network) poolsOf(s *corev1.Service, family corev1.IPFamily) (pools []*pool) {
	pods := n.Pods.Matching(s.Namespace, labels.ValidatedSetSelector(s.Spec.Selector))
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range pods {
		at := slices.IndexFunc(pod.Status.PodIPs, func(ip corev1.PodIP) bool { return familyOf(ip.IP) == family })
		if at < 0 || cluster.HasEnded(pod) {
			continue
		}
		ports := portsOf(s, pod)
		i := slices.IndexFunc(pools, func(p *pool) bool { return slices.Equal(p.ports, ports) })
		if i < 0 {
			i, pools = len(pools), append(pools, &pool{ports: ports})
		}
		pools[i].backends = append(pools[i].backends, backend{pod, pod.Status.PodIPs[at].IP})
	}
	slices.SortFunc(pools, func(a, b *pool) int { return cmp.Compare(a.numbers(), b.numbers()) })
	return pools
}

func (p *pool) numbers() (text string) {
	for _, port := range p.ports {
		text += fmt.Sprintf("%s:%d ", port.Name, port.Port)
	}
	return text
}

func familyOf(ip string) corev1.IPFamily {
	if strings.Contains(ip, ":") {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// portsOf leaves out a port whose target is a name that the Pod lacks.
func portsOf(s *corev1.Service, pod *corev1.Pod) (ports []corev1.EndpointPort) {
	for _, port := range s.Spec.Ports {
		number := port.TargetPort.IntVal
		if port.TargetPort.Type == intstr.String {
			number = namedPort(pod, port.TargetPort.StrVal, port.Protocol)
		}
		if number != 0 {
			ports = append(ports, corev1.EndpointPort{Name: port.Name, Port: number, Protocol: port.Protocol, AppProtocol: port.AppProtocol})
		}
	}
	return ports
}

func namedPort(pod *corev1.Pod, name string, protocol corev1.Protocol) int32 {
	for i, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for j := range containers {
			for _, port := range containers[j].Ports {
				if port.Name == name && port.Protocol == protocol && (i == 0 || cluster.IsSidecar(&containers[j])) {
					return port.ContainerPort
				}
			}
		}
	}
	return 0
}

func (b backend) ref() *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: b.pod.Namespace, Name: b.pod.Name, UID: b.pod.UID}
}

// hostname is the Pod's if the Service is its subdomain.
func (b backend) hostname(s *corev1.Service) string {
	if b.pod.Spec.Subdomain == s.Name {
		return b.pod.Spec.Hostname
	}
	return ""
}

// labelsFor returns a Service's labels, with those that mark its endpoints.
func labelsFor(s *corev1.Service, own map[string]string) map[string]string {
	all := cluster.Merged(s.Labels, own)
	if delete(all, corev1.IsHeadlessService); s.Spec.ClusterIP == corev1.ClusterIPNone {
		all[corev1.IsHeadlessService] = ""
	}
	return all
}
