package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

// TestSameHTTPAsEtcd sends each line of a file, as METHOD PATH BODY, to both stores.
func TestSameHTTPAsEtcd(t *testing.T) {
	etcd, keelson := harness.StartEtcd(t, "--unsafe-no-fsync").URL, startCluster(t, 1, "--unsafe-no-fsync")[0].url
	// etcd raises its storage version in the background, up to 4 s after it is healthy.
	harness.Eventually(t, "etcd's storage version", func() error {
		if got := fetch(t, etcd, "GET /version"); !strings.Contains(got, `"storage":"3.7.0"`) {
			return errors.New(got)
		}
		return nil
	})
	for line := range strings.Lines(string(harness.Must(os.ReadFile("testdata/http.txt"))(t))) {
		if want, got := fetch(t, etcd, line), fetch(t, keelson, line); got != want {
			t.Errorf("%setcd:    %s\nkeelson: %s", line, want, got)
		}
	}
}

var ownNumbers = regexp.MustCompile(`"(cluster_id|member_id|raft_term)":"\d+"`)

// fetch reads only the first message of a stream that doesn't end.
func fetch(t *testing.T, url, line string) string {
	words := append(strings.Fields(line), "")
	request := harness.Must(http.NewRequestWithContext(t.Context(), words[0], url+words[1], strings.NewReader(words[2])))(t)
	resp := harness.Must(http.DefaultClient.Do(request))(t)
	defer func() { _ = resp.Body.Close() }()
	var body []byte
	if words[1] == "/v3/watch" || words[1] == "/v3/election/observe" {
		body = harness.Must(bufio.NewReader(resp.Body).ReadBytes('\n'))(t)
	} else {
		body = harness.Must(io.ReadAll(resp.Body))(t)
	}
	var document any
	if json.Unmarshal(body, &document) == nil {
		body = harness.Must(json.Marshal(document))(t)
	}
	return fmt.Sprintf("%s, origin %q: %s", resp.Status, resp.Header.Get("Access-Control-Allow-Origin"), ownNumbers.ReplaceAll(body, []byte("$1")))
}
