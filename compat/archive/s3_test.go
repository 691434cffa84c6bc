//go:build slow

package archive

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

// TestMomentsInS3 needs SeaweedFS's weed on the PATH. The follower reaches it through a proxy with a private authority.
func TestMomentsInS3(t *testing.T) {
	dir, addresses := t.TempDir(), must.FreeAddresses(t, 8)
	identities := filepath.Join(dir, "s3.json")
	harness.Check(t, os.WriteFile(identities, []byte(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "test", "secretKey": "testtest"}]}]}`), 0o600))
	args := []string{"server", "-s3", "-s3.config=" + identities, "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"}
	for i, name := range []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"} {
		_, port, _ := net.SplitHostPort(addresses[i])
		args = append(args, "-"+name+"="+port)
	}
	weed := harness.Start(t, exec.Command("weed", args...))
	client := harness.Must(minio.New(addresses[0], &minio.Options{Creds: credentials.NewStaticV4("test", "testtest", ""), MaxRetries: 1}))(t)
	weed.Await("a bucket", func() error { return client.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}) })

	var awayUntil atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addresses[0]})
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if time.Now().UnixNano() < awayUntil.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			forward.ServeHTTP(w, req)
		}
	}))
	defer proxy.Close()
	bundle := filepath.Join(dir, "ca.crt")
	harness.Check(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600))
	for name, value := range map[string]string{"ENDPOINT_URL": proxy.URL, "CA_BUNDLE": bundle, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "testtest"} {
		t.Setenv("AWS_"+name, value)
	}
	for name, command := range stores(t) {
		t.Run(name, func(t *testing.T) {
			testMoments(t, startStore(t, command, t.TempDir()), "s3://backups/"+name, func() { awayUntil.Store(time.Now().Add(time.Second).UnixNano()) })
		})
	}
}
