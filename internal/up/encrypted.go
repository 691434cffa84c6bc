package up

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/install"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/snapshot"
)

// CheckReadable fails if a snapshot has an encrypted object that the keys in a configuration file don't decrypt. The file may be unnamed.
func CheckReadable(ctx context.Context, file *snapshot.File, config string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var transformers []value.Transformer
	return file.Current(func(kv *mvccpb.KeyValue) (err error) {
		if !bytes.HasPrefix(kv.Value, []byte("k8s:enc:")) {
			return nil
		}
		if config == "" {
			return fmt.Errorf("the snapshot has encrypted objects, such as %q, and the plane last ran without encryption: name their keys with --encryption-provider-config", kv.Key)
		}
		if transformers == nil {
			if transformers, err = loadTransformers(ctx, config); err != nil {
				return fmt.Errorf("the snapshot has encrypted objects, and their keys can't be loaded (%w): name them with --encryption-provider-config", err)
			}
		}
		// A key in the store doesn't always tell its resource, so each resource's keys are tried.
		if !slices.ContainsFunc(transformers, func(t value.Transformer) bool { return decrypts(ctx, t, kv) }) {
			return fmt.Errorf("no key in %s decrypts %q, so the snapshot may be another cluster's: name its keys with --encryption-provider-config", config, kv.Key)
		}
		return nil
	})
}

// decrypts looks at the result too, since AES-CBC doesn't always notice a wrong key.
func decrypts(ctx context.Context, t value.Transformer, kv *mvccpb.KeyValue) bool {
	plain, _, err := t.TransformFromStorage(ctx, kv.Value, value.DefaultContext(kv.Key))
	return err == nil && (bytes.HasPrefix(plain, []byte("k8s\x00")) || bytes.HasPrefix(plain, []byte(`{"`)))
}

func loadTransformers(ctx context.Context, path string) (transformers []value.Transformer, err error) {
	config, err := configfile.Load(path, func(content []byte) (*apiserver.EncryptionConfiguration, error) {
		return configfile.Decode[apiserver.EncryptionConfiguration](content, install.Install, configfile.WarnOf(path, nil))
	})
	if err != nil {
		return nil, err
	}
	if err := level.EnableLibraryGate("KMSv1"); err != nil {
		return nil, err
	}
	keys, err := encryption.Load(ctx, path)
	if err != nil {
		return nil, err
	}
	for _, rule := range config.Resources {
		for _, name := range rule.Resources {
			if t := keys.For(schema.ParseGroupResource(name)); t != nil {
				transformers = append(transformers, t)
			}
		}
	}
	return transformers, nil
}
