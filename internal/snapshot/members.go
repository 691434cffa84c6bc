package snapshot

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Peers returns etcd's members as the name=URL items of --initial-cluster. A snapshot of Keelson has none.
func (f *File) Peers() (peers []string, err error) {
	err = f.db.Each("members", func(_, value []byte) error {
		var member struct {
			Name     string
			PeerURLs []string
		}
		if err := json.Unmarshal(value, &member); err != nil {
			return f.unusable(fmt.Errorf("a member's record: %w", err))
		}
		for _, url := range member.PeerURLs {
			if member.Name != "" { // One that was added and never started has no name.
				peers = append(peers, member.Name+"="+url)
			}
		}
		return nil
	})
	slices.Sort(peers)
	return peers, err
}
