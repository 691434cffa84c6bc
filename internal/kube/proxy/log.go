package proxy

import (
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/util/flushwriter"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/socket"
)

// maxRefusalBytes is how much of a kubelet's error is passed on.
const maxRefusalBytes = 50_000

// Log is a Pod's log subresource.
func (p *Proxy) Log() kind.Subresource {
	return kind.Stream("log", kind.Connecting[*corev1.PodLogOptions]{Parse: parseLogOptions, Serve: p.serveLog})
}

func logNumbers(o *corev1.PodLogOptions) map[string]**int64 {
	return map[string]**int64{"sinceSeconds": &o.SinceSeconds, "tailLines": &o.TailLines, "limitBytes": &o.LimitBytes}
}

func parseLogOptions(o *corev1.PodLogOptions, query url.Values, _ string) error {
	o.Container, o.Follow, o.Previous = query.Get("container"), isSet(query, "follow"), isSet(query, "previous")
	o.Timestamps, o.InsecureSkipTLSVerifyBackend = isSet(query, "timestamps"), isSet(query, "insecureSkipTLSVerifyBackend")
	for name, number := range logNumbers(o) {
		if query.Has(name) {
			value, err := strconv.ParseInt(query.Get(name), 10, 64)
			if err != nil {
				return err
			}
			*number = &value
		}
	}
	if query.Has("stream") {
		o.Stream = new(query.Get("stream"))
	}
	if query.Has("sinceTime") {
		o.SinceTime = &metav1.Time{}
		return o.SinceTime.UnmarshalQueryParameter(query.Get("sinceTime"))
	}
	return nil
}

func validateLogOptions(o *corev1.PodLogOptions) field.ErrorList {
	var e kind.Errors
	if o.TailLines != nil {
		e.NonNegative(field.NewPath("tailLines"), *o.TailLines)
	}
	if o.LimitBytes != nil && *o.LimitBytes < 1 {
		e.Invalid(field.NewPath("limitBytes"), *o.LimitBytes, "must be greater than 0")
	}
	if o.SinceSeconds != nil && o.SinceTime != nil {
		e.Forbidden(field.NewPath(""), "at most one of `sinceTime` or `sinceSeconds` may be specified")
	} else if o.SinceSeconds != nil && *o.SinceSeconds < 1 {
		e.Invalid(field.NewPath("sinceSeconds"), *o.SinceSeconds, "must be greater than 0")
	}
	if o.Stream != nil { // Its feature gate is off.
		e.Forbidden(field.NewPath("stream"), "may not be specified")
	}
	return e.List
}

func kubeletLogQuery(o *corev1.PodLogOptions) url.Values {
	query := switches("true", map[string]bool{"follow": o.Follow, "previous": o.Previous, "timestamps": o.Timestamps})
	for name, number := range logNumbers(o) {
		if *number != nil {
			query.Set(name, strconv.FormatInt(**number, 10))
		}
	}
	if o.SinceTime != nil {
		query.Set("sinceTime", o.SinceTime.Format(time.RFC3339))
	}
	return query
}

func (p *Proxy) serveLog(r *kind.Request, o *corev1.PodLogOptions, w http.ResponseWriter, req *http.Request) error {
	if errs := validateLogOptions(o); len(errs) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, r.Name, errs)
	}
	pod, container, err := containerOf(r, o.Container)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	target, err := p.locate(r, pod, "containerLogs", container, kubeletLogQuery(o))
	if err != nil {
		return err
	}
	link := p.kubelet
	if o.InsecureSkipTLSVerifyBackend {
		link = p.unverifiedKubelet
	}
	answer, err := link.Get(r, target, http.Header{})
	if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode > http.StatusPartialContent {
		return logRefusal(answer, r.Name)
	}
	if websocket.IsWebSocketUpgrade(req) {
		sendOverWebSocket(answer.Body, w, req)
		return nil
	}
	w.Header().Set("Content-Type", "text/plain")
	if err := http.NewResponseController(w).Flush(); err == nil {
		_, _ = io.Copy(flushwriter.Wrap(w), answer.Body) // Either end may leave at any time.
	}
	return nil
}

func logRefusal(answer *http.Response, pod string) error {
	text, err := io.ReadAll(io.LimitReader(answer.Body, maxRefusalBytes))
	switch code := answer.StatusCode; {
	case err != nil:
		return err
	case code < http.StatusBadRequest:
		return errors.New("the kubelet answered with a redirect: redirects forbidden")
	case code == http.StatusBadRequest:
		return apierrors.NewBadRequest(string(text))
	case code == http.StatusInternalServerError:
		return apierrors.NewInternalError(errors.New(string(text)))
	default:
		return apierrors.NewGenericServerResponse(code, "", corev1.Resource("pods/log"), pod, string(text), 0, false)
	}
}

// sendOverWebSocket begins with an empty message, by which clients know that the log is open.
func sendOverWebSocket(log io.ReadCloser, w http.ResponseWriter, req *http.Request) {
	const binaryProtocol, textProtocol = "binary.k8s.io", "base64.binary.k8s.io"
	conn, err := socket.Accept(w, req, []string{binaryProtocol, textProtocol}, func() { _ = log.Close() })
	if err != nil {
		return
	}
	defer conn.End()
	send := func(chunk []byte) error {
		if conn.Subprotocol() == textProtocol {
			return conn.WriteMessage(websocket.TextMessage, base64.StdEncoding.AppendEncode(nil, chunk))
		}
		return conn.WriteMessage(websocket.BinaryMessage, chunk)
	}
	buf := make([]byte, 32<<10)
	for err = send(nil); err == nil; {
		var n int
		if n, err = log.Read(buf); n > 0 {
			err = errors.Join(err, send(buf[:n]))
		}
	}
}
