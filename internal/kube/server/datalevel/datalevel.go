// Package datalevel keeps a server's API level and its data's together.
//   - The store records the highest level that has served it. The record only rises, by one level at a time.
//   - Data without a record is kube-apiserver's or an earlier Keelson's, and its default roles tell its level.
//   - A server may be one level behind the data only if it shares the store, and it says so.
package datalevel

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/storage/value"

	"github.com/keelson/keelson/internal/kube/model/level"
)

// Key holds the record, below the prefix: a level such as "1.36". No resource has this folder, so kube-apiserver passes it by.
const Key = "keelson/api-level"

// A mark is a word in a default ClusterRole. If the word is empty, it is enough that the role exists.
type mark struct{ role, word string }

// A signature is what the kube-apiserver of a level leaves in its ClusterRoles. It takes two kinds of mark, because
// feature gates can bring a level's features early or leave some out, and a release can emulate an earlier level.
type signature struct {
	level level.Level
	// release comes with no gate, and no earlier release leaves it.
	release mark
	// features come with gates that are first on at this level. Any one is enough.
	features []mark
}

// signatures are in order, the latest first. Servers add to the default roles and never take from them.
var signatures = []signature{
	{37, mark{"system:controller:node-controller", "leases"}, []mark{
		{"system:cluster-trust-bundle-discovery", ""}, {"system:controller:podcertificaterequestcleaner", ""}, {"system:controller:storage-version-migrator-controller", ""},
	}},
	{36, mark{"system:controller:pvc-protection-controller", "persistentvolumeclaims/status"}, []mark{
		{"system:controller:device-taint-eviction-controller", ""}, {"system:kube-scheduler", "resourceclaims/binding"}, {"system:monitoring", "/flagz"},
	}},
	{35, mark{"system:node", "events.k8s.io"}, []mark{{"system:aggregate-to-view", "events.k8s.io"}}},
}

// A Getter returns the decrypted value of a key below the prefix, or nil.
type Getter func(name string) ([]byte, error)

// Data says which levels have written to a store. Both are zero if it is empty.
type Data struct {
	// Recorded is the highest level at which Keelson has served it, or zero.
	Recorded level.Level
	// Inferred is the level that the default roles show, and no less than the oldest.
	Inferred level.Level
}

// Level is the highest level that has written the data.
func (d Data) Level() level.Level { return max(d.Recorded, d.Inferred) }

// Read examines a store that holds objects.
func Read(get Getter) (d Data, err error) {
	record, err := get(Key)
	if err == nil {
		d.Recorded, err = parseRecord(record)
	}
	if err == nil {
		d.Inferred, err = infer(get, max(d.Recorded, level.Oldest))
	}
	return d, err
}

// parseRecord also reads the levels of later releases.
func parseRecord(record []byte) (level.Level, error) {
	if record == nil {
		return 0, nil
	}
	digits, found := strings.CutPrefix(strings.TrimSpace(string(record)), "1.")
	minor, err := strconv.Atoi(digits)
	if !found || err != nil || level.Level(minor) < level.Oldest {
		return 0, fmt.Errorf("the store's key %s holds %.20q, which is no API level: delete it, and the level is told from the data", Key, record)
	}
	return level.Level(minor), nil
}

// infer returns the latest level that has left its signature, if that is above floor.
func infer(get Getter, floor level.Level) (level.Level, error) {
	for _, s := range signatures {
		if s.level <= floor {
			break
		}
		if found, err := s.foundBy(get); found || err != nil {
			return s.level, err
		}
	}
	return floor, nil
}

func (s signature) foundBy(get Getter) (bool, error) {
	// Protobuf and JSON both hold a string as it is. If the roles can't be decrypted, only their names tell.
	stored, err := get("clusterroles/" + s.release.role)
	if err != nil || !bytes.Contains(stored, []byte(s.release.word)) && !bytes.HasPrefix(stored, []byte("k8s:enc:")) {
		return false, err
	}
	for _, feature := range s.features {
		if stored, err := get("clusterroles/" + feature.role); err != nil || stored != nil && bytes.Contains(stored, []byte(feature.word)) {
			return err == nil, err
		}
	}
	return false, nil
}

// Decrypted returns a stored role in the clear. One that can't be read stays as it is, and whoever reads the objects reports it.
func Decrypted(ctx context.Context, roles value.Transformer, key, stored []byte) []byte {
	if roles != nil {
		if plain, _, err := roles.TransformFromStorage(ctx, stored, value.DefaultContext(key)); err == nil {
			return plain
		}
	}
	return append([]byte{}, stored...)
}

// A Use says how a server stands to its store.
type Use int

const (
	// Shared is a store that other servers may use, of either make.
	Shared Use = iota
	// Owned is the store of keelson up.
	Owned
	// Copied is the copy of a snapshot, which stays as it was saved.
	Copied
)

// A Mismatch says why data can't be served at a level.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

// Choose returns the level to serve. Asked is zero if the user has named none.
func (d Data) Choose(asked level.Level, use Use) (level.Level, error) {
	own := d.Level()
	switch {
	case own == 0:
		return cmp.Or(asked, level.Newest), nil
	case use == Owned: // No other server writes here, so roles that outrun the record are a user's.
		own = cmp.Or(d.Recorded, own)
	}
	chosen, lowest := cmp.Or(asked, own), own
	if use == Shared {
		chosen, lowest = cmp.Or(asked, d.Recorded, own), max(own-1, level.Oldest)
	}
	var possible []string
	for l := lowest; l <= min(own+1, level.Newest); l++ {
		possible = append(possible, l.String())
	}
	choices := "give --emulated-version one of " + strings.Join(possible, ", ")
	switch {
	case possible == nil:
		return 0, Mismatch(fmt.Sprintf("the data is at API level %s, and this Keelson serves %s to %s: upgrade Keelson", own, level.Oldest, level.Newest))
	case chosen < lowest || chosen > level.Newest:
		return 0, Mismatch(fmt.Sprintf("the data is at API level %s, and can't be served at %s: %s", own, chosen, choices))
	case chosen > own+1:
		return 0, Mismatch(fmt.Sprintf("the data is at API level %s, and %s would skip a level: %s", own, chosen, choices))
	}
	return chosen, nil
}
