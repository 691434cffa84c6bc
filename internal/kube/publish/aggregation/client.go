package aggregation

import (
	"fmt"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// maxAnswerBytes bounds what the server's own parts read of one answer. It ends a watch too, which is then taken up again.
const maxAnswerBytes = 256 << 20

// Client implements kind.Delegates.
func (a *Aggregator) Client(as user.Info) dynamic.Interface {
	config := &rest.Config{Host: "https://aggregated.invalid", UserAgent: "keelson", QPS: -1, WarningHandler: rest.NoWarnings{}}
	client, err := dynamic.NewForConfigAndClient(config, &http.Client{
		Transport:     caller{a, as},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	if err != nil {
		panic(err) // Only the configuration can be wrong, and it is constant.
	}
	return client
}

// A caller sends each request to the backend of its path, as forward does with a client's.
type caller struct {
	*Aggregator
	as user.Info
}

func (c caller) RoundTrip(req *http.Request) (*http.Response, error) {
	b := c.backendFor(req.URL.Path)
	if b == nil || !b.available.Load() {
		return nil, fmt.Errorf("no aggregated server is available for %s", req.URL.Path)
	}
	target, err := b.endpoint()
	if err != nil {
		return nil, fmt.Errorf("the APIService %s: %v", b.name, err) // Not wrapped: a missing Service must not pass for a missing object.
	}
	req = req.Clone(req.Context())
	req.URL.Host, req.Host = target.Host, target.Host
	transport.SetAuthProxyHeaders(req, c.as.GetName(), c.as.GetUID(), c.as.GetGroups(), c.as.GetExtra())
	response, err := b.verified.RoundTrip(req)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
