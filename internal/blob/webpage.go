package blob

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errWebPage = errors.New("the answer is a web page, and not from S3: check the endpoint and any proxy before it")

// noWebPages fails a read that a web page answers with status 200, as a proxy may while its S3 server is away.
// The library would take that page for an empty listing or for the file's content, and so an outage for absence or damage.
type noWebPages struct{ http.RoundTripper }

func (t noWebPages) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(r)
	if err != nil || r.Method != http.MethodGet || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	const sniffed = 512 // All that DetectContentType looks at.
	body := bufio.NewReaderSize(resp.Body, sniffed)
	start, err := body.Peek(sniffed)
	if strings.HasPrefix(http.DetectContentType(start), "text/html") {
		err = errWebPage
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, resp.Body.Close())
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	return resp, nil
}
