package blob

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// attempts is low because callers try again, and say meanwhile what is wrong.
	attempts = 3
	// maxSinglePut is the most that S3 takes in one request. Up to it an upload has no parts, so it can leave none behind.
	maxSinglePut = 5 << 30
	// cleanUpTimeout bounds the removal of a failed upload's parts.
	cleanUpTimeout = 30 * time.Second
	// roleTimeout bounds the question for a role's credentials, which nothing answers outside a cloud.
	roleTimeout = 5 * time.Second
)

// S3Config is a server and the way to sign in to it.
type S3Config struct {
	// Endpoint is a URL or a host. The default is AWS.
	Endpoint, Region string
	ForcePathStyle   bool
	// Credentials are by default those of the environment: its variables, AWS's credentials file, a web identity or a role.
	Credentials *credentials.Credentials
	// Authorities are trusted beside the system's. They are in PEM.
	Authorities []byte
}

// S3 is a Store in the buckets of one server.
type S3 struct {
	client    *minio.Client
	hasBucket atomic.Bool
}

// NewS3 connects to nothing yet.
func NewS3(cfg S3Config) (*S3, error) {
	host, plain := strings.CutPrefix(strings.TrimSuffix(cmp.Or(cfg.Endpoint, "s3.amazonaws.com"), "/"), "http://")
	transport, err := minio.DefaultTransport(!plain)
	if err != nil {
		return nil, err
	}
	if len(cfg.Authorities) > 0 && !plain {
		roots, _ := x509.SystemCertPool() // An image may have none.
		if transport.TLSClientConfig.RootCAs = cmp.Or(roots, x509.NewCertPool()); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(cfg.Authorities) {
			return nil, errors.New("the authorities for S3 hold no certificate in PEM")
		}
	}
	options := &minio.Options{Creds: cfg.Credentials, Secure: !plain, Transport: noWebPages{transport}, Region: cfg.Region, MaxRetries: attempts}
	if options.Creds == nil {
		options.Creds = credentials.NewChainCredentials([]credentials.Provider{
			&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{Client: &http.Client{Transport: transport, Timeout: roleTimeout}},
		})
	}
	if cfg.ForcePathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.New(strings.TrimPrefix(host, "https://"), options)
	return &S3{client: client}, err
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, path string, content io.ReaderAt, size int64) error {
	bucket, key, _ := strings.Cut(path, "/")
	// Some servers make a bucket at the first write, which would hide a misspelt name.
	// The question itself may be forbidden to a key that can write.
	if !s.hasBucket.Load() {
		if exists, err := s.client.BucketExists(ctx, bucket); err == nil && !exists {
			return fmt.Errorf("the bucket %s does not exist", bucket)
		}
	}
	options := minio.PutObjectOptions{ContentType: "application/octet-stream", DisableMultipart: size <= maxSinglePut}
	_, err := s.client.PutObject(ctx, bucket, key, io.NewSectionReader(content, 0, size), size, options)
	if s.hasBucket.Store(err == nil); err != nil && !options.DisableMultipart { // The library's own try uses the context that may just have ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		err = errors.Join(err, s.client.RemoveIncompleteUpload(ctx, bucket, key))
	}
	return err
}

// Open implements Store.
func (s *S3) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	bucket, key, _ := strings.Cut(path, "/")
	var options minio.GetObjectOptions
	if length > 0 {
		if err := options.SetRange(offset, offset+length-1); err != nil {
			return nil, err
		}
	}
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, bucket, key, options)
	if minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return body, err
	}
	// The library gives that code to any 404, also to one from a proxy whose S3 server is away. A listing can't be mistaken.
	switch files, listErr := s.List(ctx, path); {
	case listErr != nil:
		return nil, errors.Join(err, listErr)
	case slices.ContainsFunc(files, func(f File) bool { return f.Path == path }):
		return nil, err
	}
	return nil, ErrAbsent
}

// List implements Store.
func (s *S3) List(ctx context.Context, prefix string) (files []File, err error) {
	bucket, key, _ := strings.Cut(prefix, "/")
	for object := range s.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: key}) {
		if object.Err != nil {
			return nil, object.Err
		}
		if strings.HasPrefix(object.Key, key) {
			files = append(files, File{bucket + "/" + object.Key, object.Size})
		}
	}
	return files, ctx.Err()
}

// Remove implements Store.
func (s *S3) Remove(ctx context.Context, path string) error {
	bucket, key, _ := strings.Cut(path, "/")
	return s.client.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})
}

// RemoveAbandoned implements Store.
func (s *S3) RemoveAbandoned(ctx context.Context, prefix string, before time.Time) (err error) {
	bucket, key, _ := strings.Cut(prefix, "/")
	for upload := range s.client.ListIncompleteUploads(ctx, bucket, key, false) {
		if err = errors.Join(err, upload.Err); upload.UploadID != "" && upload.Initiated.Before(before) {
			err = errors.Join(err, minio.Core{Client: s.client}.AbortMultipartUpload(ctx, bucket, upload.Key, upload.UploadID))
		}
	}
	return err
}
