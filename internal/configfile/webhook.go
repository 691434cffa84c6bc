package configfile

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxAnswerBytes leaves room for the largest object as a patch in base64, and for a conversion's several.
const maxAnswerBytes = 16 << 20

// WebhookFile reads a webhook's kubeconfig, but not the files that it names.
func WebhookFile(kubeconfig string) (*clientcmdapi.Config, error) {
	loaded, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	// For a file that names no server, the library would fall back on the cluster that this process runs in.
	if len(loaded.Clusters) == 0 {
		return nil, errors.New(kubeconfig + ": clusters is empty in the file's first document: give the webhook's address there")
	}
	return loaded, nil
}

// Webhook returns the client that a webhook's kubeconfig describes. It connects with dial, which may be nil.
func Webhook(kubeconfig string, dial utilnet.DialFunc) (*rest.Config, error) {
	if _, err := WebhookFile(kubeconfig); err != nil {
		return nil, err
	}
	client, err := webhook.LoadKubeconfig(kubeconfig, dial)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	client.Wrap(BoundAnswers)
	return client, nil
}

// BoundAnswers keeps a webhook from filling the server's memory.
func BoundAnswers(next http.RoundTripper) http.RoundTripper { return boundedTransport{next} }

type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t boundedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if err == nil {
		response.Body = boundedBody{http.MaxBytesReader(nil, response.Body, maxAnswerBytes)}
	}
	return response, err
}

type boundedBody struct{ io.ReadCloser }

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("the webhook's answer is larger than %d MiB", maxAnswerBytes>>20)
	}
	return n, err
}
