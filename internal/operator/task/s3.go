package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-ini/ini"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 is a server and the way to sign in to it.
type S3 struct {
	Endpoint       string `json:"endpoint,omitempty"`
	ForcePathStyle bool   `json:"forcePathStyle,omitempty"`
	// SecretDir holds the files of the Secret that is named Secret.
	SecretDir string `json:"secretDir"`
	Secret    string `json:"secret"`
}

// s3Attempts is low because the operator tries again, and says meanwhile what is wrong.
const s3Attempts = 3

type buckets struct{ client *minio.Client }

// connect reads the keys itself: the library's reader would run a credential_process that the Secret names.
func (s S3) connect() (shelf, error) {
	files, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true},
		s.SecretDir+"/config", s.SecretDir+"/credentials")
	if err != nil { // The parser's error quotes the line, which may be a key.
		return nil, fmt.Errorf("the files credentials and config of the Secret %s are not both in AWS's INI format", s.Secret)
	}
	setting := func(name string) string {
		return cmp.Or(files.Section("default").Key(name).Value(), files.Section("profile default").Key(name).Value())
	}
	id, key := setting("aws_access_key_id"), setting("aws_secret_access_key")
	if id == "" || key == "" {
		return nil, fmt.Errorf("the Secret %s is missing, or its file credentials has no aws_access_key_id and aws_secret_access_key under [default]", s.Secret)
	}
	host, plain := strings.CutPrefix(strings.TrimSuffix(cmp.Or(s.Endpoint, "s3.amazonaws.com"), "/"), "http://")
	options := &minio.Options{
		Creds:      credentials.NewStaticV4(id, key, setting("aws_session_token")),
		Secure:     !plain,
		Region:     setting("region"),
		MaxRetries: s3Attempts,
	}
	if s.ForcePathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.New(strings.TrimPrefix(host, "https://"), options)
	return buckets{client}, err
}

func (b buckets) put(ctx context.Context, path string, from *os.File, size int64) error {
	bucket, key, _ := strings.Cut(path, "/")
	// Some servers make a bucket at the first write, which would hide a misspelt name.
	// The question itself may be forbidden to a key that can write.
	if exists, err := b.client.BucketExists(ctx, bucket); err == nil && !exists {
		return errors.New("the bucket does not exist")
	}
	_, err := b.client.PutObject(ctx, bucket, key, from, size, minio.PutObjectOptions{ContentType: "application/octet-stream"})
	return err
}

func (b buckets) open(ctx context.Context, path string) (io.ReadCloser, error) {
	bucket, key, _ := strings.Cut(path, "/")
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return body, err
	}
	// The library gives that code to any 404, also to one from a proxy whose S3 server is away. A listing can't be mistaken.
	switch paths, listErr := b.list(ctx, path); {
	case listErr != nil:
		return nil, errors.Join(err, listErr)
	case slices.Contains(paths, path):
		return nil, err
	}
	return nil, errAbsent
}

func (b buckets) list(ctx context.Context, prefix string) (paths []string, err error) {
	bucket, key, _ := strings.Cut(prefix, "/")
	for object := range b.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: key}) {
		if object.Err != nil {
			return nil, object.Err
		}
		paths = append(paths, bucket+"/"+object.Key)
	}
	return paths, ctx.Err()
}

func (b buckets) remove(ctx context.Context, path string) error {
	bucket, key, _ := strings.Cut(path, "/")
	return b.client.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})
}
