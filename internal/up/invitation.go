package up

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/durable"
	"github.com/keelson/keelson/internal/pki"
	"github.com/keelson/keelson/internal/store"
)

// joinedFile marks a directory whose keys and objects came from another machine. It is written before either.
const joinedFile = "JOINED"

// An invitation lets new machines in at a plane's peer addresses for a while. They fetch the keys there, so they get those of the day.
type invitation struct {
	Machines []string `json:"machines"`
	// Encrypted says that the plane runs with an --encryption-provider-config.
	Encrypted   bool   `json:"encrypted"`
	Authority   string `json:"authority"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// Invite writes a file with which other machines can join the plane that runs in a directory.
func Invite(ctx context.Context, path, file string, ttl time.Duration) error {
	dir := &dataDir{path: path}
	keys, own, err := peeredPlane(path)
	if err != nil {
		return err
	}
	others, err := dir.otherMachines(ctx, newPeerClient(keys))
	if err != nil {
		return err
	}
	encryption, err := dir.lastEncryption()
	if err != nil {
		return err
	}
	key, err := pki.NewKey()
	if err != nil {
		return err
	}
	pair, err := keys.Peers.IssueClientLasting(ttl, key, "keelson-invitation")
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(invitation{
		Machines: append([]string{own}, others...), Encrypted: encryption != "",
		Authority: string(keys.Peers.CertPEM()), Certificate: string(pair.Cert), Key: string(pair.Key),
	}, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(file, append(text, '\n'))
}

func readInvitation(path string) (*invitation, peerClient, error) {
	text, err := configfile.Read(path)
	if err != nil {
		return nil, peerClient{}, err
	}
	var in invitation
	errJSON := json.Unmarshal(text, &in)
	pair, errPair := tls.X509KeyPair([]byte(in.Certificate), []byte(in.Key))
	pool, errPool := cert.NewPoolFromBytes([]byte(in.Authority))
	switch {
	case errors.Join(errJSON, errPair, errPool) != nil || len(in.Machines) == 0: // A parser's complaint may quote the key.
		return nil, peerClient{}, fmt.Errorf("%s is not a whole invitation: make one with keelson member invite", path)
	case time.Now().After(pair.Leaf.NotAfter):
		return nil, peerClient{}, fmt.Errorf("%s expired on %s: make another with keelson member invite", path, pair.Leaf.NotAfter.UTC().Format(time.DateTime))
	}
	return &in, peerClient{&tls.Config{MinVersion: tls.VersionTLS13, ServerName: peerName, RootCAs: pool, Certificates: []tls.Certificate{pair}}}, nil
}

// acceptInvitation initializes the directory with the plane's keys. On a machine that has joined, it doesn't even read the file.
func (p *plane) acceptInvitation(ctx context.Context, path string) error {
	switch hasData, err := store.HasData(p.dir.join("store")); {
	case err != nil:
		return err
	case hasData && p.dir.has(joinedFile) && p.dir.has(peerFile):
		return p.dir.initialize()
	case hasData && !p.dir.has(joinedFile):
		return fmt.Errorf("--join: data directory %q has objects of its own, which joining would lose: choose a new or empty --data-dir", p.dir.path)
	}
	in, client, err := readInvitation(path)
	if err != nil {
		return fmt.Errorf("--join: %w", err)
	}
	if in.Encrypted && p.policy.Value("encryption-provider-config") == "" {
		return errors.New("--join: the plane encrypts its objects: give this machine the same --encryption-provider-config")
	}
	files, err := callAny[pki.Files](ctx, client, http.MethodGet, in.Machines, keysPath, none{})
	if err != nil {
		return fmt.Errorf("--join: no machine of the plane gave its keys. If they run, and have had a rotation since, make another invitation: %w", err)
	}
	folder := p.dir.keyFolder()
	if own, _ := folder.Files(); !p.dir.has(joinedFile) && own["ca.key"] != nil && !bytes.Equal(own["ca.key"], files["ca.key"]) { // Install reports what can't be read.
		return fmt.Errorf("--join: data directory %q has the keys of another plane: choose a new or empty --data-dir", p.dir.path)
	}
	if err := p.dir.initialize(); err != nil {
		return err
	}
	if err := errors.Join(durable.WriteFile(p.dir.join(joinedFile), nil), durable.MkdirAll(string(folder))); err != nil {
		return p.dir.unusable(err)
	}
	if err := p.dir.forget(peerFile); err != nil { // Its return shows that the joining has succeeded.
		return err
	}
	p.peers.invitation = in
	return folder.Locked(func() error { return folder.Install(files) })
}

// askToJoin has this machine added, and returns the cluster in the form that the store wants. Only a store without data asks.
func (p *plane) askToJoin(ctx context.Context) (map[string][]string, error) {
	others := slices.DeleteFunc(p.peers.invitation.Machines, func(address string) bool { return address == p.peers.address })
	if len(others) == 0 {
		return nil, fmt.Errorf("--peer-address: %s is that of the machine that gave the invitation", p.peers.address)
	}
	all, err := callAny[[]string](ctx, newPeerClient(p.keys.Get().Keys), http.MethodPost, others, membersPath, p.peers.address)
	if err != nil {
		return nil, fmt.Errorf("--join: %w", err)
	}
	cluster := map[string][]string{}
	for _, address := range all {
		cluster[address] = []string{peerURL(address)}
	}
	return cluster, nil
}
