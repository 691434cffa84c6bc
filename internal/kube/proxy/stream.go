package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	streams "k8s.io/apiserver/pkg/util/proxy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

// Exec is a Pod's exec subresource.
func (p *Proxy) Exec() kind.Subresource {
	return kind.Connect("exec", corev1.SchemeGroupVersion, kind.Connecting[*corev1.PodExecOptions]{
		Parse: func(o *corev1.PodExecOptions, query url.Values, _ string) error {
			o.Stdin, o.Stdout, o.Stderr, o.TTY = isSet(query, "stdin"), isSet(query, "stdout"), isSet(query, "stderr"), isSet(query, "tty")
			o.Container, o.Command = query.Get("container"), query["command"]
			return nil
		},
		Serve: func(r *kind.Request, o *corev1.PodExecOptions, w http.ResponseWriter, req *http.Request) error {
			return p.serveSession(r, session{"exec", o.Container, o.Command, streams.Options{Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Tty: o.TTY}}, w, req)
		},
	})
}

// Attach is a Pod's attach subresource.
func (p *Proxy) Attach() kind.Subresource {
	return kind.Connect("attach", corev1.SchemeGroupVersion, kind.Connecting[*corev1.PodAttachOptions]{
		Parse: func(o *corev1.PodAttachOptions, query url.Values, _ string) error {
			o.Stdin, o.Stdout, o.Stderr, o.TTY = isSet(query, "stdin"), isSet(query, "stdout"), isSet(query, "stderr"), isSet(query, "tty")
			o.Container = query.Get("container")
			return nil
		},
		Serve: func(r *kind.Request, o *corev1.PodAttachOptions, w http.ResponseWriter, req *http.Request) error {
			return p.serveSession(r, session{"attach", o.Container, nil, streams.Options{Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, Tty: o.TTY}}, w, req)
		},
	})
}

// A session joins a client to a process in a container.
type session struct {
	action, container string
	command           []string
	streams.Options
}

func (p *Proxy) serveSession(r *kind.Request, s session, w http.ResponseWriter, req *http.Request) error {
	pod, container, err := containerOf(r, s.container)
	if err != nil {
		return err
	}
	query := switches("1", map[string]bool{
		corev1.ExecStdinParam: s.Stdin, corev1.ExecStdoutParam: s.Stdout, corev1.ExecStderrParam: s.Stderr, corev1.ExecTTYParam: s.Tty,
	})
	query[corev1.ExecCommandParam] = s.command
	target, err := p.locate(r, pod, s.action, container, query)
	if err != nil {
		return err
	}
	// Kubelets speak SPDY and the older WebSocket protocols, but not the one that can close a stream.
	if wsstream.IsWebSocketRequestWithStreamCloseProtocol(req) {
		streams.NewStreamTranslatorHandler(target, p.kubelet.upgrading(), p.cfg.MaxBytesPerSecond, s.Options).ServeHTTP(w, req)
		return nil
	}
	f := p.upgrader(target, req)
	f.ServeHTTP(w, req)
	return f.Err
}

// upgrader passes only an upgrade on to a kubelet.
func (p *Proxy) upgrader(target *url.URL, req *http.Request) *Forwarder {
	f := p.forwarder(p.kubelet, target, req)
	f.UpgradeRequired = true
	return f
}

// PortForward is a Pod's portforward subresource.
func (p *Proxy) PortForward() kind.Subresource {
	return kind.Connect("portforward", corev1.SchemeGroupVersion, kind.Connecting[*corev1.PodPortForwardOptions]{
		Parse: parsePorts, Serve: p.servePortForward,
	})
}

func parsePorts(o *corev1.PodPortForwardOptions, query url.Values, _ string) error {
	for _, list := range query["ports"] {
		for text := range strings.SplitSeq(list, ",") {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil {
				return fmt.Errorf("cannot convert to []int32: %w", err)
			}
			o.Ports = append(o.Ports, int32(port))
		}
	}
	return nil
}

func (p *Proxy) servePortForward(r *kind.Request, o *corev1.PodPortForwardOptions, w http.ResponseWriter, req *http.Request) error {
	pod, err := current[*corev1.Pod](r, "pods", r.Namespace, r.Name)
	if err != nil {
		return err
	}
	var ports []string
	for _, port := range o.Ports {
		ports = append(ports, strconv.Itoa(int(port)))
	}
	query := url.Values{}
	if ports != nil {
		query.Set(corev1.PortHeader, strings.Join(ports, ","))
	}
	target, err := p.locate(r, pod, "portForward", "", query)
	if err != nil {
		return err
	}
	f := p.upgrader(target, req)
	streams.NewTranslatingHandler(f, streams.NewTunnelingHandler(f), wsstream.IsWebSocketRequestWithTunnelingProtocol).ServeHTTP(w, req)
	return f.Err
}
