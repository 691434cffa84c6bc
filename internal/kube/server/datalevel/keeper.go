package datalevel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/pipeline/storage"
)

// lookPeriod is how often a server that shares its store looks whether others have raised the level.
const lookPeriod = 30 * time.Second

// ErrOutdated is in the error of Follow.
var ErrOutdated = errors.New("other servers have raised the API level")

// A Keeper holds one server's level against its store.
type Keeper struct {
	Backend storage.Backend
	Prefix  string
	// Roles decrypts ClusterRoles. It may be nil.
	Roles  value.Transformer
	Use    Use
	Logger *slog.Logger

	served level.Level
	data   Data
}

// Choose reads the store and returns the level to serve. Asked is zero if the user has named none. It writes nothing.
func (k *Keeper) Choose(ctx context.Context, asked level.Level) (_ level.Level, err error) {
	if k.data, err = k.read(ctx); err != nil {
		return 0, fmt.Errorf("read the API level of the data: %w", err)
	}
	if k.served, err = k.data.Choose(asked, k.Use); err == nil && k.Use == Shared {
		k.warnIfBehind()
	}
	return k.served, err
}

func (k *Keeper) warnIfBehind() {
	if k.served < k.data.Level() {
		k.Logger.Warn("a later API level has written to this store: objects lose that level's new fields when this server changes them, so raise it with --emulated-version",
			"served", k.served.String(), "data", k.data.Level().String())
	}
}

func (k *Keeper) store() *storage.Store { return storage.New(k.Backend, k.Prefix) }

func (k *Keeper) read(ctx context.Context) (Data, error) {
	store := k.store()
	get := func(name string) ([]byte, error) {
		kv, err := store.Get(ctx, store.Prefix()+name)
		if kv == nil {
			return nil, err
		}
		return Decrypted(ctx, k.Roles, kv.Key, kv.Value), nil
	}
	data, err := Read(get)
	if err != nil || data.Recorded != 0 || data.Inferred > level.Oldest {
		return data, err
	}
	end := strings.TrimSuffix(store.Prefix(), "/") + "0" // The character after the slash.
	first, err := k.Backend.Range(ctx, &pb.RangeRequest{Key: []byte(store.Prefix()), RangeEnd: []byte(end), Limit: 1, KeysOnly: true})
	if err != nil || len(first.Kvs) == 0 {
		return Data{}, err
	}
	return data, nil
}

// Record notes the served level in the store. It comes before the server's first write, so that
// no crash leaves objects without it, and after all else that can fail, so that a failed start raises nothing.
func (k *Keeper) Record(ctx context.Context) error {
	if k == nil || k.served <= k.data.Recorded || k.Use == Copied && k.served == k.data.Level() {
		return nil
	}
	err := k.raise(ctx)
	if err != nil && k.served <= k.data.Inferred { // The data says as much, and a full store must still be served.
		k.Logger.Warn("the API level can't be recorded", "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	if was := k.data.Level(); was != 0 && was < k.served {
		k.Logger.Info("the API level is raised", "from", was.String(), "to", k.served.String())
	}
	k.data.Recorded = k.served
	return nil
}

func (k *Keeper) raise(ctx context.Context) error {
	store := k.store()
	for revision := int64(0); ; {
		outcome, err := store.Put(ctx, storage.Put{Key: store.Prefix() + Key, Value: []byte(k.served.String()), Revision: revision})
		if err != nil || outcome.Done {
			return err
		}
		kv, err := store.Get(ctx, store.Prefix()+Key)
		if err != nil {
			return err
		}
		recorded, err := parseRecord(kv.GetValue())
		if err == nil && recorded != 0 { // Another server may have come first.
			_, err = Data{Recorded: recorded, Inferred: k.data.Inferred}.Choose(k.served, k.Use)
		}
		if err != nil || recorded >= k.served {
			return err
		}
		revision = kv.GetModRevision()
	}
}

// Follow returns an error once other servers have raised the data beyond what this one may serve, and nil when ctx ends.
func (k *Keeper) Follow(ctx context.Context) error {
	if k == nil || k.Use != Shared {
		return nil
	}
	for ticks := time.Tick(lookPeriod); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := k.look(ctx); err != nil {
			return err
		}
	}
}

func (k *Keeper) look(ctx context.Context) error {
	now, err := k.read(ctx)
	if err != nil || now.Level() <= max(k.served, k.data.Level()) {
		return nil // The health checks tell of a store that doesn't answer.
	}
	if _, err := now.Choose(k.served, Shared); err != nil {
		return fmt.Errorf("%w: %w", ErrOutdated, err)
	}
	k.data = now
	k.warnIfBehind()
	return nil
}
