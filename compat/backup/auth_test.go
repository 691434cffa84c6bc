package backup

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/keelson/keelson/internal/must"
)

var authRequests = flag.Int("auth-requests", 1200, "how many requests TestAuthAnswersAsEtcd sends for each kind of token")

func grantOf(id int64) *pb.LeaseGrantRequest { return &pb.LeaseGrantRequest{ID: id, TTL: 3600} }

// TestAuthAnswersAsEtcd sends both the same random requests, as random users, and compares the answers.
func TestAuthAnswersAsEtcd(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	must.Do(os.WriteFile(secret, []byte("a key for tests"), 0o600))
	for seed, token := range []string{"simple", "jwt,sign-method=HS256,ttl=1h,priv-key=" + secret} {
		reference, own := newAuthClient(t, etcd(t), token), newAuthClient(t, keelson(t), token)
		g, refusals := authGenerator{rand.New(rand.NewPCG(uint64(seed), 0))}, map[string]int{}
		for i := range *authRequests {
			user, method, request := g.next(i)
			want, got := reference.call(user, method, request), own.call(user, method, request)
			if got != want {
				t.Fatalf("%.6s, request %d by %q: %s %v\netcd:    %s\nkeelson: %s", token, i, user, method, request, want, got)
			}
			if _, refusal, refused := strings.Cut(want, "desc = "); refused {
				refusals[strings.TrimSuffix(refusal, `"`)]++
			}
		}
		if t.Log(refusals); refusals["etcdserver: permission denied"] == 0 {
			t.Error("no request was denied")
		}
	}
}

type authClient struct {
	conn   *grpc.ClientConn
	tokens map[string]string
}

func newAuthClient(t *testing.T, p product, token string) authClient {
	m := newMember(t, "a").start(p, "--auth-token="+token, "--unsafe-no-fsync")
	conn := must.Get(grpc.NewClient(strings.TrimPrefix(m.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { _ = conn.Close() })
	return authClient{conn, map[string]string{"forger": "forged.1"}}
}

// call sends one request, on a stream if the method takes one, and returns the first answer without what may differ.
func (c authClient) call(user, method string, request proto.Message) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if token := c.tokens[user]; token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "token", token)
	}
	name := protoreflect.FullName("etcdserverpb." + strings.Replace(method, "/", ".", 1))
	described := must.Get(protoregistry.GlobalFiles.FindDescriptorByName(name)).(protoreflect.MethodDescriptor)
	answer := must.Get(protoregistry.GlobalTypes.FindMessageByName(described.Output().FullName())).New()
	kind := &grpc.StreamDesc{ClientStreams: described.IsStreamingClient(), ServerStreams: described.IsStreamingServer()}
	stream := must.Get(c.conn.NewStream(ctx, kind, "/etcdserverpb."+method))
	_ = stream.SendMsg(request) // RecvMsg tells why, if this fails.
	if err := stream.RecvMsg(answer.Interface()); err != nil {
		return err.Error()
	}
	switch a := answer.Interface().(type) {
	case *pb.AuthenticateResponse:
		c.tokens[request.(*pb.AuthenticateRequest).Name], a.Token = a.Token, ""
	case *pb.LeaseTimeToLiveResponse:
		a.TTL = min(a.TTL, 1)
		slices.SortFunc(a.Keys, slices.Compare)
	case *pb.LeaseLeasesResponse:
		return fmt.Sprint(len(a.Leases), " leases")
	case *pb.StatusResponse, *pb.MemberListResponse, *pb.HashKVResponse, *pb.SnapshotResponse, *pb.RangeStreamResponse:
		return "answered"
	}
	answer.Clear(answer.Descriptor().Fields().ByName("header"))
	return fmt.Sprint(answer.Interface())
}

type authGenerator struct{ *rand.Rand }

func oneOf[T any](g authGenerator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g authGenerator) user() string { return oneOf(g, "root", "ann", "ann", "bob", "bob", "") }
func (g authGenerator) role() string { return oneOf(g, "root", "x", "x", "x", "y", "y", "y", "") }
func (g authGenerator) key() []byte  { return []byte(oneOf(g, "a", "b", "b\x00", "c", "d")) }
func (g authGenerator) lease() int64 { return 1 + g.Int64N(2) }
func (g authGenerator) rarely() bool { return g.IntN(5) == 0 }

// span never ends before it begins. Such a range is empty, and whether etcd allows it depends on the shape of a tree.
func (g authGenerator) span() (key, end []byte) {
	key, end = g.key(), []byte(oneOf(g, "", "", "b", "c", "e", "\x00"))
	if len(end) == 1 && end[0] != 0 && string(end) <= string(key) {
		return key, nil
	}
	return key, end
}

func (g authGenerator) op(depth int) *pb.RequestOp {
	key, end := g.span()
	switch g.IntN(3 + depth) {
	case 0:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key, RangeEnd: end}}}
	case 1:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: g.put()}}
	case 2:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key, RangeEnd: end, PrevKv: g.rarely()}}}
	}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: g.txn(0)}}
}

func (g authGenerator) put() *pb.PutRequest {
	return &pb.PutRequest{Key: g.key(), Lease: oneOf(g, 0, g.lease()), PrevKv: g.rarely()}
}

func (g authGenerator) txn(depth int) *pb.TxnRequest {
	r := &pb.TxnRequest{Success: []*pb.RequestOp{g.op(depth)}}
	if g.rarely() {
		r.Compare, r.Failure = []*pb.Compare{{Key: g.key()}}, []*pb.RequestOp{g.op(depth)}
	}
	return r
}

// next mostly builds users up and turns authentication on, as root, so that there is something to check.
func (g authGenerator) next(i int) (user, method string, request proto.Message) {
	type choice struct {
		weight  int
		method  string
		request proto.Message
	}
	key, end := g.span()
	password := oneOf(g, "secret", "secret", "secret", "secret", "secret", "other")
	setup := []choice{
		{1, "Auth/UserAdd", &pb.AuthUserAddRequest{Name: "root", Password: "secret"}},
		{1, "Auth/AuthEnable", &pb.AuthEnableRequest{}},
		{1, "Auth/UserGrantRole", &pb.AuthUserGrantRoleRequest{User: "root", Role: "root"}},
	}
	if i < len(setup) {
		return "", setup[i].method, setup[i].request
	}
	perm := &authpb.Permission{PermType: authpb.Permission_Type(g.IntN(3)), Key: key, RangeEnd: oneOf(g, end, end, end, []byte("b"))}
	member := oneOf(g, "ann", "bob", "")
	asRoot := []choice{
		{8, "Auth/AuthEnable", &pb.AuthEnableRequest{}},
		{1, "Auth/AuthDisable", &pb.AuthDisableRequest{}},
		{8, "Auth/UserAdd", &pb.AuthUserAddRequest{Name: g.user(), Password: "secret", Options: &authpb.UserAddOptions{NoPassword: g.rarely()}}},
		{1, "Auth/UserDelete", &pb.AuthUserDeleteRequest{Name: member}},
		{1, "Auth/UserChangePassword", &pb.AuthUserChangePasswordRequest{Name: member, Password: password}},
		{6, "Auth/UserGrantRole", &pb.AuthUserGrantRoleRequest{User: g.user(), Role: oneOf(g, "x", "y")}},
		{2, "Auth/UserRevokeRole", &pb.AuthUserRevokeRoleRequest{Name: member, Role: g.role()}},
		{6, "Auth/RoleAdd", &pb.AuthRoleAddRequest{Name: oneOf(g, "x", "y", "")}},
		{1, "Auth/RoleDelete", &pb.AuthRoleDeleteRequest{Role: g.role()}},
		{8, "Auth/RoleGrantPermission", &pb.AuthRoleGrantPermissionRequest{Name: g.role(), Perm: perm}},
		{4, "Auth/RoleRevokePermission", &pb.AuthRoleRevokePermissionRequest{Role: g.role(), Key: key, RangeEnd: end}},
	}
	asAnyone := []choice{
		{16, "Auth/Authenticate", &pb.AuthenticateRequest{Name: g.user(), Password: password}},
		{1, "Auth/AuthStatus", &pb.AuthStatusRequest{}},
		{1, "Auth/UserGet", &pb.AuthUserGetRequest{Name: g.user()}},
		{2, "Auth/RoleGet", &pb.AuthRoleGetRequest{Role: g.role()}},
		{1, "Auth/UserList", &pb.AuthUserListRequest{}},
		{1, "Auth/RoleList", &pb.AuthRoleListRequest{}},
		{6, "KV/Range", &pb.RangeRequest{Key: key, RangeEnd: end}},
		{1, "KV/RangeStream", &pb.RangeRequest{Key: key, RangeEnd: end}},
		{8, "KV/Put", g.put()},
		{2, "KV/DeleteRange", &pb.DeleteRangeRequest{Key: key, RangeEnd: end, PrevKv: g.rarely()}},
		{5, "KV/Txn", g.txn(1)},
		{1, "KV/Compact", &pb.CompactionRequest{Revision: 1 << 40}},
		{2, "Watch/Watch", &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: key, RangeEnd: end}}}},
		{3, "Lease/LeaseGrant", grantOf(g.lease())},
		{1, "Lease/LeaseRevoke", &pb.LeaseRevokeRequest{ID: g.lease()}},
		{2, "Lease/LeaseKeepAlive", &pb.LeaseKeepAliveRequest{ID: g.lease()}},
		{2, "Lease/LeaseTimeToLive", &pb.LeaseTimeToLiveRequest{ID: g.lease(), Keys: !g.rarely()}},
		{1, "Lease/LeaseLeases", &pb.LeaseLeasesRequest{}},
		{1, "Cluster/MemberList", &pb.MemberListRequest{}},
		{1, "Cluster/MemberRemove", &pb.MemberRemoveRequest{ID: 1}},
		{1, "Maintenance/Status", &pb.StatusRequest{}},
		{1, "Maintenance/Alarm", &pb.AlarmRequest{Action: oneOf(g, pb.AlarmRequest_GET, pb.AlarmRequest_DEACTIVATE)}},
		{1, "Maintenance/HashKV", &pb.HashKVRequest{}},
		{1, "Maintenance/Snapshot", &pb.SnapshotRequest{}},
	}
	choices := asAnyone
	if user = oneOf(g, g.user(), g.user(), g.user(), oneOf(g, "ann", "forger")); g.rarely() {
		user, choices = oneOf(g, "root", "root", "root", user), asRoot
	}
	var weighted []choice
	for _, c := range choices {
		weighted = append(weighted, slices.Repeat([]choice{c}, c.weight)...)
	}
	c := oneOf(g, weighted...)
	return user, c.method, c.request
}
