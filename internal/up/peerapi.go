package up

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/health"
	"github.com/keelson/keelson/internal/pki"
)

// The calls that a plane answers at its peer address, in JSON.
const (
	keysPath    = "/keelson/v1/plane/keys"
	membersPath = "/keelson/v1/plane/members"
	selfPath    = "/keelson/v1/plane/self"

	maxCallBytes = 4 << 20
	callTimeout  = 15 * time.Second
)

func (p *plane) peerAPI() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+keysPath, answer(func(context.Context, none) (pki.Files, error) { return p.keys.Get().files, nil }))
	mux.Handle("PUT "+keysPath, answer(func(_ context.Context, files pki.Files) (none, error) { return none{}, p.keys.accept(files) }))
	mux.Handle("GET "+selfPath, answer(func(ctx context.Context, _ none) (health.Member, error) { return p.describe(ctx), nil }))
	mux.Handle("GET "+membersPath, answer(p.listMachines))
	mux.Handle("POST "+membersPath, answer(p.addMachine))
	mux.Handle("DELETE "+membersPath, answer(p.removeMachine))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !p.peers.started.Load() {
			http.Error(w, "it is starting", http.StatusServiceUnavailable)
			return
		}
		// A connection may outlive the invitation or the authority that let it in, and must not fetch later keys.
		_, err := req.TLS.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: p.keys.Get().Peers.Pool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		if err != nil {
			http.Error(w, "the caller's certificate is no longer valid", http.StatusForbidden)
			return
		}
		if http.NewResponseController(w).SetReadDeadline(time.Now().Add(callTimeout)) == nil { // Or else the caller has gone.
			mux.ServeHTTP(w, req)
		}
	})
}

// none is the question or the answer of a call that has none.
type none struct{}

func answer[Question, Answer any](do func(context.Context, Question) (Answer, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var question Question
		if err := json.NewDecoder(io.LimitReader(req.Body, maxCallBytes)).Decode(&question); err != nil {
			http.Error(w, "the call is malformed", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(req.Context(), callTimeout)
		defer cancel()
		result, err := do(ctx, question)
		if err != nil {
			http.Error(w, status.Convert(err).Message(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(result) // It fails only if the caller has gone.
	})
}

// listMachines returns the peer addresses of all, as of now.
func (p *plane) listMachines(ctx context.Context, _ none) (addresses []string, err error) {
	if err := p.member.Linearize(ctx); err != nil {
		return nil, fmt.Errorf("most of the plane's machines must run: %s", status.Convert(err).Message())
	}
	for _, member := range p.members() {
		addresses = append(addresses, addressOf(member))
	}
	return addresses, nil
}

// find takes a peer address or an ID, as keelson status shows them.
func (p *plane) find(name string) *pb.Member {
	members := p.members()
	if i := slices.IndexFunc(members, func(m *pb.Member) bool { return addressOf(m) == name || strconv.FormatUint(m.ID, 16) == name }); i >= 0 {
		return members[i]
	}
	return nil
}

// addMachine adds a learner, which has no part in the quorum. It may be asked again until that has started.
func (p *plane) addMachine(ctx context.Context, address string) ([]string, error) {
	if err := checkPeerAddress(address); err != nil {
		return nil, err
	}
	if !p.onTimeline.Load() { // Only a lone member can still raise its revision.
		return nil, errors.New("it is starting")
	}
	if _, err := p.listMachines(ctx, none{}); err != nil {
		return nil, err
	}
	switch known := p.find(address); {
	case known == nil:
		if _, err := p.member.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{peerURL(address)}, IsLearner: true}); err != nil {
			return nil, err
		}
	case known.Name != "":
		return nil, fmt.Errorf("%s is a member already. If it has lost its data, first run on another machine: keelson member remove %[1]s", address)
	}
	return p.listMachines(ctx, none{})
}

func (p *plane) removeMachine(ctx context.Context, name string) (none, error) {
	all, err := p.listMachines(ctx, none{})
	if err != nil {
		return none{}, err
	}
	switch member := p.find(name); {
	case member == nil:
		return none{}, fmt.Errorf("the plane has no member %q, only %q", name, all)
	case member.ID == p.member.ID():
		return none{}, fmt.Errorf("%s is this machine: run the command on one that stays", name)
	default:
		if _, err := p.member.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: member.ID}); err != nil {
			return none{}, fmt.Errorf("%s can't be removed now (%s). Most of the machines that stay must be running: see keelson status", name, status.Convert(err).Message())
		}
		return none{}, nil
	}
}
