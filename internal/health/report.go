// Package health is what `keelson status` shows: the facts that servers report, and what is wrong in plain words.
//   - A server only reports. The judging is done here, the same for every source.
package health

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/keelson/keelson/internal/trace"
)

// Path is where an API server and a store member give their Report.
const Path = "/keelson/status"

// Release is the version that this process reports. The program sets it before it starts a server.
var Release string

// A Report is the state of a plane or a store cluster. Its JSON is promised to scripts.
type Report struct {
	Members      []Member         `json:"members"`
	Alarms       []string         `json:"alarms"`
	Certificates []Certificate    `json:"certificates"`
	Webhooks     []FailingWebhook `json:"failingWebhooks"`
	// Archive is set if the server keeps one.
	Archive *Archive `json:"archive,omitempty"`
	// StoreError says why an API server can't reach its store.
	StoreError string `json:"storeError,omitempty"`
	// Unlisted says why the cluster's members couldn't be listed, so that some may be missing.
	Unlisted string `json:"unlisted,omitempty"`
	// Unreadable names the resources of which an API server can't read every object.
	Unreadable []string `json:"unreadableResources,omitempty"`
	// ShortOfMemory says that an API server refuses requests for want of memory.
	ShortOfMemory bool `json:"shortOfMemory,omitzero"`
	// FailedChecks are further checks of an API server's /readyz that fail.
	FailedChecks []string `json:"failedChecks,omitempty"`
	// Largest is what takes the most room in a store that is nearly full, as far as an API server knows.
	Largest []Share         `json:"largest,omitempty"`
	Slowest []trace.Request `json:"slowestRequests"`
}

// A Member is one member of a store. Sync times are zero for etcd, which doesn't tell them.
type Member struct {
	Name     string `json:"name"`
	ID       string `json:"id"`
	Endpoint string `json:"endpoint,omitempty"`
	Cluster  string `json:"clusterID,omitempty"`
	// Instance differs between two processes, even if they have the same IDs. etcd has none.
	Instance string `json:"instance,omitempty"`
	// Version is Keelson's, or "etcd" and etcd's.
	Version string `json:"version,omitempty"`
	// Keys is a digest of a plane's keys. Only a member that keelson up runs with peers has it.
	Keys string `json:"keys,omitempty"`
	// Outsider says that the cluster doesn't list it.
	Outsider bool `json:"outsider,omitzero"`
	// Refused says that it runs, and that Error is about credentials.
	Refused bool `json:"refused,omitzero"`
	// Error says why the member didn't answer. The fields below are then empty.
	Error     string `json:"error,omitempty"`
	Leader    bool   `json:"leader"`
	HasLeader bool   `json:"hasLeader"`
	Learner   bool   `json:"learner"`
	// Starting says that it runs, but holds its clients back until it has caught up.
	Starting bool   `json:"starting,omitzero"`
	Revision int64  `json:"revision"`
	Applied  uint64 `json:"appliedIndex"`
	// Lag is how many entries it still lacked, a while after another member had applied them.
	Lag      uint64 `json:"lagEntries"`
	DiskFull bool   `json:"diskFull"`
	Size     int64  `json:"sizeBytes"`
	// Live and History add up to Size. etcd doesn't tell them.
	Live         int64         `json:"liveBytes"`
	History      int64         `json:"historyBytes"`
	AutoCompacts bool          `json:"autoCompacts,omitzero"`
	Corrupt      bool          `json:"corrupt,omitzero"`
	Quota        int64         `json:"quotaBytes"`
	LastSync     time.Duration `json:"lastSyncNanoseconds"`
	PendingSync  time.Duration `json:"pendingSyncNanoseconds"`
	// ShortOfMemory says that it refuses new data for want of memory.
	ShortOfMemory bool `json:"shortOfMemory,omitzero"`
	// Idle says that the last sync is older than IdleAfter.
	Idle bool `json:"idle,omitzero"`
}

// IdleAfter is the age from which a sync says nothing of how the disk is now.
const IdleAfter = time.Minute

// An Archive is the state of a plane's continuous backup.
type Archive struct {
	Name string `json:"name"`
	// Lag is how long ago it was last known to hold every write, and Error why it doesn't now.
	Lag   time.Duration `json:"lagNanoseconds"`
	Error string        `json:"error,omitempty"`
}

// MaxArchiveLag is several of a follower's heartbeats.
const MaxArchiveLag = 10 * time.Second

// A Certificate is one that the check met on its way.
type Certificate struct {
	Name      string    `json:"name"`
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
}

// A FailingWebhook is one whose calls have failed of late.
type FailingWebhook struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// Handler serves what report gives.
func Handler(report func(*http.Request) Report) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report(req)) // It fails only if the client has gone.
	})
}
