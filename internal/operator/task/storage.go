package task

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-ini/ini"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/keelson/keelson/internal/blob"
	"github.com/keelson/keelson/internal/durable"
)

// Storage is where backups are kept: in S3, or else below Dir.
type Storage struct {
	S3  *S3    `json:"s3,omitempty"`
	Dir string `json:"dir,omitempty"`
}

func (s Storage) open() (blob.Store, error) {
	if s.S3 == nil {
		return blob.Folder(s.Dir), nil
	}
	cfg, err := s.S3.config()
	if err != nil {
		return nil, err
	}
	return blob.NewS3(cfg)
}

// S3 is a server and the way to sign in to it.
type S3 struct {
	Endpoint       string `json:"endpoint,omitempty"`
	ForcePathStyle bool   `json:"forcePathStyle,omitempty"`
	// SecretDir holds the files of the Secret that is named Secret.
	SecretDir string `json:"secretDir,omitempty"`
	Secret    string `json:"secret,omitempty"`
	// ByRole takes the credentials of the Pod's environment if the Secret has none.
	ByRole bool `json:"byRole,omitempty"`
}

// config reads the keys itself: the library's reader would run a credential_process that the Secret names.
func (s S3) config() (cfg blob.S3Config, err error) {
	cfg = blob.S3Config{Endpoint: s.Endpoint, ForcePathStyle: s.ForcePathStyle, Region: os.Getenv("AWS_REGION")}
	if s.SecretDir == "" && s.ByRole {
		return cfg, nil
	}
	files, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true},
		s.SecretDir+"/config", s.SecretDir+"/credentials")
	if err != nil { // The parser's error quotes the line, which may be a key.
		return cfg, fmt.Errorf("the files credentials and config of the Secret %s are not both in AWS's INI format", s.Secret)
	}
	setting := func(name string) string {
		return cmp.Or(files.Section("default").Key(name).Value(), files.Section("profile default").Key(name).Value())
	}
	if id, key := setting("aws_access_key_id"), setting("aws_secret_access_key"); id != "" && key != "" {
		cfg.Credentials = credentials.NewStaticV4(id, key, setting("aws_session_token"))
	} else if !s.ByRole {
		return cfg, fmt.Errorf("the Secret %s is missing, or its file credentials has no aws_access_key_id and aws_secret_access_key under [default]", s.Secret)
	}
	cfg.Region = cmp.Or(setting("region"), cfg.Region)
	if cfg.Authorities, err = os.ReadFile(s.SecretDir + "/ca.crt"); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return cfg, err
}

func writeFile(path string, from io.Reader) error {
	return durable.Replace(path, func(to *os.File) error {
		_, err := io.Copy(to, from)
		return err
	})
}
