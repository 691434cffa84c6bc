package up

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/keelson/keelson/internal/archive"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/kube/server/endpointreconciler"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store"
	"github.com/keelson/keelson/internal/store/datadir"
)

const (
	// originFile marks a directory as the copy of a cluster. It is written before the store, so no start can take a copy for a cluster.
	originFile    = "SNAPSHOT"
	originVersion = 1
	usualPrefix   = "/registry"
)

// An origin says what a directory is a copy of.
type origin struct {
	Version int `json:"version"`
	// Digest tells one snapshot's keys and values from another's.
	Digest string `json:"digest"`
	// Prefix is the cluster's --etcd-prefix.
	Prefix string `json:"prefix"`
}

// openSnapshot checks the file, if one is named. It writes nothing.
func (p *plane) openSnapshot(ctx context.Context, path string, when archive.When) (err error) {
	if path == "" {
		return nil
	}
	if archive.Is(path) {
		err = p.openMoment(ctx, path, when)
	} else if _, err = os.Stat(path); err != nil {
		err = fmt.Errorf("--from-snapshot: %w", err)
	} else {
		p.snapshot, err = snapshot.Open(path, snapshot.Options{AdmitBare: true})
	}
	if err != nil {
		return err
	}
	if p.origin, err = originOf(p.snapshot); err == nil && p.origin == nil {
		return fmt.Errorf("%s holds no Kubernetes data: name a snapshot of a cluster's own etcd", path)
	}
	return err
}

// originOf returns nil if no key is kube-apiserver's.
func originOf(file *snapshot.File) (*origin, error) {
	digest, prefix, found := sha256.New(), "", false
	err := file.Current(func(kv *mvccpb.KeyValue) error {
		_, _ = fmt.Fprintf(digest, "%q %d %d ", kv.Key, kv.ModRevision, len(kv.Value)) // A hash takes everything.
		digest.Write(kv.Value)
		if folder, ok := prefixOf(kv); ok && (!found || folder == usualPrefix) {
			prefix, found = folder, true
		}
		return nil
	})
	if err != nil || !found {
		return nil, err
	}
	return &origin{Version: originVersion, Digest: fmt.Sprintf("%x", digest.Sum(nil)), Prefix: cmp.Or(prefix, "/")}, nil
}

// prefixOf tells a cluster's prefix by an object in the usual place, or by the namespace that every cluster has.
func prefixOf(kv *mvccpb.KeyValue) (string, bool) {
	if !bytes.HasPrefix(kv.Value, []byte("k8s")) && !bytes.Contains(kv.Value, []byte(`"apiVersion"`)) {
		return "", false
	}
	if prefix, ok := strings.CutSuffix(string(kv.Key), "/namespaces/kube-system"); ok {
		return prefix, true
	}
	return usualPrefix, bytes.HasPrefix(kv.Key, []byte(usualPrefix+"/"))
}

// matchOrigin learns whether the claimed directory is a copy, and refuses to put a snapshot over other data.
func (p *plane) matchOrigin() error {
	var recorded *origin
	text, err := os.ReadFile(p.dir.join(originFile))
	if err == nil {
		if json.Unmarshal(text, &recorded) != nil || recorded == nil || recorded.Version != originVersion {
			return fmt.Errorf("data directory %q has a %s file that this Keelson can't read: choose a new or empty --data-dir", p.dir.path, originFile)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return p.dir.unusable(err)
	}
	switch filled := p.dir.has("store"); {
	case p.snapshot == nil && recorded != nil && !filled:
		return fmt.Errorf("data directory %q is an unfinished copy of a snapshot: give --from-snapshot again", p.dir.path)
	case p.snapshot == nil:
		p.origin = recorded
	case filled && (recorded == nil || *recorded != *p.origin):
		return fmt.Errorf("data directory %q holds other data than this snapshot's: choose a new or empty --data-dir", p.dir.path)
	}
	return nil
}

// copySnapshot fills the store with the objects as they were saved. It leaves out the leases, so
// that nothing expires, and etcd's users, since no one but this process can reach the store.
func (p *plane) copySnapshot(ctx context.Context) error {
	if p.snapshot == nil || p.dir.has("store") {
		return nil
	}
	text, err := json.Marshal(p.origin)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(p.dir.join(originFile), text); err != nil {
		return p.dir.unusable(err)
	}
	return store.Restore(ctx, p.storeConfig(), func(in *datadir.Importer) error {
		err := p.snapshot.Current(func(kv *mvccpb.KeyValue) error {
			kv.Lease = 0
			return in.AddVersion(kv)
		})
		if err != nil {
			return err
		}
		return in.Finish(p.snapshot.Revision(), p.snapshot.Revision(), 0)
	})
}

func (p *plane) closeSnapshot() error {
	file := p.snapshot
	if p.snapshot = nil; file == nil {
		return nil
	}
	return file.Close()
}

// isolate makes a server leave a copy as it was saved, and call nothing that it names.
func isolate(cfg *server.Config) {
	cfg.Offline = true
	cfg.Endpoints, cfg.Housekeeping.RootCA = endpointreconciler.Config{}, nil
	// Out of reach, a webhook that fails closed would refuse every write.
	webhooks := []string{"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"}
	cfg.Admission.Enable = slices.DeleteFunc(cfg.Admission.Enable, func(name string) bool { return slices.Contains(webhooks, name) })
	cfg.Admission.Disable = append(cfg.Admission.Disable, webhooks...)
	cfg.Logger.Info("this is the copy of a snapshot: it calls no webhook, aggregated server or node", "controllers", cfg.Housekeeping.Controllers.String())
}
