package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/store/peer"
	"github.com/keelson/keelson/internal/store/replica"
)

// Config describes a member. Dir alone gives a lone member with no network.
type Config struct {
	Dir    string
	FS     vfs.FS       // Nil means the disk.
	Logger *slog.Logger // Nil means silence.

	Name       string // Default "default".
	PeerURLs   []string
	ClientURLs []string
	// Transport reaches the other members. The member closes it, even if Start fails.
	Transport peer.Transport
	// PeerURLsByDefault says that no one chose PeerURLs, so the member may well be elsewhere.
	PeerURLsByDefault bool

	// InitialCluster gives the peer URLs of each member by name, this one
	// included. It, ClusterToken and Join matter only while Dir is empty.
	InitialCluster map[string][]string
	// Founders, if set, gives InitialCluster, and is asked only while Dir is empty.
	Founders     func() (map[string][]string, error)
	ClusterToken string
	// Join is set when the cluster is running and has had this member added.
	Join bool
	// ForceNewCluster drops all other members and commits all that this one's log holds.
	ForceNewCluster bool

	HeartbeatInterval time.Duration // Default 100 ms.
	ElectionTimeout   time.Duration // Default 1 s.

	QuotaBytes      int64 // Of logical data. Default 2 GiB; negative means none.
	MaxRequestBytes int   // Default 1.5 MiB.
	MaxTxnOps       int   // Default 128.
	MaxLearners     int   // Default 1.
	// SkipQuorumChecks allows changes of membership that put quorum at risk.
	SkipQuorumChecks bool
	// SettleTime is for how long after its start a leader doesn't trust that the others will stay, and changes no membership.
	SettleTime time.Duration

	// KeepHistoryFor and KeepRevisions turn on automatic compaction. At most one may be set.
	KeepHistoryFor time.Duration
	KeepRevisions  int64
	// HashCheckInterval is how often the leader compares members' hashes. Default 15 min; negative means never.
	HashCheckInterval time.Duration

	SegmentBytes int64 // Of one file of the log. Default 16 MiB.
	// KeepRequests promises that no caller changes a request, or its keys and values, once it has passed it to the member.
	// The member then keeps them, and needn't decode its own writes from the log.
	KeepRequests bool
	// UnsafeNoSync gives up durability across a power cut.
	UnsafeNoSync bool
	// Observer, if set, is told what the member measures.
	Observer replica.Observer
	// Recorder, if set, is told what Raft does, so that a test can check it across members.
	Recorder replica.Recorder
}

// maxRequestLimit keeps the largest entry within a peer's frame.
const maxRequestLimit = 128 << 20

func (c Config) withDefaults() (Config, error) {
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	c.Name = cmp.Or(c.Name, "default")
	c.HeartbeatInterval = cmp.Or(c.HeartbeatInterval, 100*time.Millisecond)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, time.Second)
	c.QuotaBytes = cmp.Or(c.QuotaBytes, 2<<30)
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, 3<<19)
	c.MaxTxnOps = cmp.Or(c.MaxTxnOps, 128)
	c.MaxLearners = cmp.Or(c.MaxLearners, 1)
	c.HashCheckInterval = cmp.Or(c.HashCheckInterval, 15*time.Minute)
	c.SegmentBytes = cmp.Or(c.SegmentBytes, 16<<20)
	if len(c.InitialCluster) == 0 {
		c.InitialCluster = map[string][]string{c.Name: c.PeerURLs}
	}
	if len(c.PeerURLs) == 0 {
		c.PeerURLs = c.InitialCluster[c.Name]
	}
	switch {
	case c.Dir == "":
		return c, errors.New("the store needs a data directory")
	case c.HeartbeatInterval < 0 || c.ElectionTimeout < 2*c.HeartbeatInterval:
		return c, fmt.Errorf("the election timeout (%v) must be at least twice the heartbeat interval (%v)", c.ElectionTimeout, c.HeartbeatInterval)
	case c.MaxRequestBytes > maxRequestLimit:
		return c, fmt.Errorf("requests can be at most %d bytes, not %d", maxRequestLimit, c.MaxRequestBytes)
	case c.KeepHistoryFor != 0 && c.KeepRevisions != 0:
		return c, errors.New("compact automatically by age or by revisions, not both")
	}
	return c, nil
}

// requestTimeout is etcd's: time for the disk and the network, and for an election.
func (c *Config) requestTimeout() time.Duration { return 5*time.Second + 2*c.ElectionTimeout }

func (c *Config) replicaConfig(origin datadir.Origin) replica.Config {
	return replica.Config{
		Origin: origin, Dir: c.Dir, Logger: c.Logger, Transport: c.Transport,
		HeartbeatInterval: c.HeartbeatInterval, ElectionTimeout: c.ElectionTimeout, RequestTimeout: c.requestTimeout(),
		MaxLearners: c.MaxLearners, SkipQuorumChecks: c.SkipQuorumChecks, SettleTime: c.SettleTime,
		Observer: c.Observer, Recorder: c.Recorder, KeepRequests: c.KeepRequests,
	}
}
