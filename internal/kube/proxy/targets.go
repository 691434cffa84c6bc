package proxy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// errAddress keeps a proxy from reaching the server's own machine, or its link's metadata service.
var errAddress = apierrors.NewBadRequest("address not allowed")

// An aim is a proxy's name in a path: [scheme:]name[:port].
type aim struct{ scheme, name, port string }

// ToPod is a Pod's proxy subresource.
func (p *Proxy) ToPod() kind.Subresource {
	return proxyTo(p, "pod", func(o *corev1.PodProxyOptions) *string { return &o.Path }, p.findPod)
}

// ToService is a Service's proxy subresource.
func (p *Proxy) ToService() kind.Subresource {
	return proxyTo(p, "service", func(o *corev1.ServiceProxyOptions) *string { return &o.Path }, p.findService)
}

// ToNode is a Node's proxy subresource.
func (p *Proxy) ToNode() kind.Subresource {
	return proxyTo(p, "node", func(o *corev1.NodeProxyOptions) *string { return &o.Path }, p.findNode)
}

func proxyTo[O runtime.Object](p *Proxy, noun string, pathOf func(O) *string, find func(*kind.Request, aim) (*Link, *url.URL, error)) kind.Subresource {
	return kind.Connect("proxy", corev1.SchemeGroupVersion, kind.Connecting[O]{
		Subpaths: true,
		Parse: func(o O, _ url.Values, subpath string) error {
			*pathOf(o) = subpath
			return nil
		},
		Serve: func(r *kind.Request, o O, w http.ResponseWriter, req *http.Request) error {
			scheme, name, port, valid := utilnet.SplitSchemeNamePort(r.Name)
			if !valid {
				return apierrors.NewBadRequest(fmt.Sprintf("invalid %s request %q", noun, r.Name))
			}
			link, target, err := find(r, aim{scheme, name, port})
			if err != nil {
				return err
			}
			target.Path = utilnet.JoinPreservingTrailingSlash("", *pathOf(o))
			// The library parses the target again, and has no way to say that it can't.
			if target.Scheme == "" {
				target.Scheme = "http"
			}
			if _, err := url.Parse(target.String()); err != nil {
				return apierrors.NewBadRequest(fmt.Sprintf("invalid %s request %q: %v", noun, r.Name, err))
			}
			f := p.forwarder(link, target, req)
			f.ServeHTTP(w, req)
			return f.Err
		},
	})
}

// findPod takes the Pod's first port if none is named.
func (p *Proxy) findPod(r *kind.Request, at aim) (*Link, *url.URL, error) {
	pod, err := current[*corev1.Pod](r, "pods", r.Namespace, at.name)
	if err != nil {
		return nil, nil, err
	}
	ip := netutils.ParseIPSloppy(pod.Status.PodIP)
	if !ip.IsGlobalUnicast() {
		return nil, nil, errAddress
	}
	for _, c := range pod.Spec.Containers {
		if at.port == "" && len(c.Ports) > 0 {
			at.port = strconv.Itoa(int(c.Ports[0].ContainerPort))
		}
	}
	return p.workload, &url.URL{Scheme: at.scheme, Host: strings.TrimSuffix(net.JoinHostPort(ip.String(), at.port), ":")}, nil
}

// findNode leads to the kubelet unless another port is named.
func (p *Proxy) findNode(r *kind.Request, at aim) (*Link, *url.URL, error) {
	kubelet, err := p.kubeletOf(r, at.name)
	if err != nil {
		return nil, nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(r, "ip", kubelet.Hostname())
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(err.Error())
	}
	if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !a.IsGlobalUnicast() }) {
		return nil, nil, errAddress
	}
	if at.port == "" || at.port == kubelet.Port() {
		return p.kubelet, kubelet, nil
	}
	return p.workload, &url.URL{Scheme: at.scheme, Host: net.JoinHostPort(kubelet.Hostname(), at.port)}, nil
}

// findService picks any ready endpoint. Whoever may write Endpoints could name any address, so only a Pod's own counts.
func (p *Proxy) findService(r *kind.Request, at aim) (*Link, *url.URL, error) {
	portName, err := servicePortName(r, at)
	if err != nil {
		return nil, nil, err
	}
	if level.AtLeast(37) {
		address, err := addressInSlices(r, at.name, portName)
		return p.workload, &url.URL{Scheme: at.scheme, Host: address}, err
	}
	endpoints, err := current[*corev1.Endpoints](r, "endpoints", r.Namespace, at.name) //nolint:staticcheck // It is what the earlier levels go by.
	if apierrors.IsNotFound(err) {
		return nil, nil, apierrors.NewNotFound(corev1.Resource("services"), at.name)
	} else if err != nil {
		return nil, nil, err
	}
	for _, i := range rand.Perm(len(endpoints.Subsets)) {
		subset := endpoints.Subsets[i]
		port := slices.IndexFunc(subset.Ports, func(p corev1.EndpointPort) bool { return p.Name == portName })
		for _, j := range rand.Perm(len(subset.Addresses)) {
			if address := subset.Addresses[j]; port >= 0 && belongsToPod(r, address.TargetRef, address.IP) {
				return p.workload, &url.URL{Scheme: at.scheme, Host: net.JoinHostPort(address.IP, strconv.Itoa(int(subset.Ports[port].Port)))}, nil
			}
		}
	}
	return nil, nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", r.Name))
}

func servicePortName(r *kind.Request, at aim) (string, error) {
	number, err := strconv.ParseInt(at.port, 10, 64)
	if err != nil {
		return at.port, nil
	}
	service, err := current[*corev1.Service](r, "services", r.Namespace, at.name)
	if err != nil {
		return "", err
	}
	for _, port := range service.Spec.Ports {
		if int64(port.Port) == number {
			return port.Name, nil
		}
	}
	return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", number, at.name))
}

func belongsToPod(r *kind.Request, owner *corev1.ObjectReference, ip string) bool {
	if owner == nil || owner.Namespace != r.Namespace {
		return false
	}
	pod, err := kind.Get[*corev1.Pod](r, r.API, kind.Ref{Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: owner.Namespace, Name: owner.Name})
	return err == nil && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: ip})
}
