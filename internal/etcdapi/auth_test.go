package etcdapi

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/keelson/keelson/internal/sim"
	"github.com/keelson/keelson/internal/store"
)

// guardedCluster has authentication on, and a user "ann" who may read and write from "a" up to "c".
type guardedCluster struct {
	*sim.Cluster
	t       *testing.T
	servers []authService
}

func inGuardedCluster(t *testing.T, o AuthOptions, test func(guardedCluster)) {
	o.BcryptCost = 4
	sim.Run(t, func(t *testing.T) {
		c := guardedCluster{Cluster: sim.NewCluster(t, 1, 3, store.Config{}), t: t}
		c.Leader()
		for _, n := range c.Nodes {
			s, err := New(n.Member(), Options{Auth: o})
			c.want(nil)(s, err)
			defer s.Shutdown(t.Context())
			c.servers = append(c.servers, authService{Server: s})
		}
		s, ctx, ok := c.servers[0], t.Context(), c.want(nil)
		for _, name := range []string{"root", "ann"} {
			ok(s.UserAdd(ctx, &pb.AuthUserAddRequest{Name: name, Password: "secret"}))
			ok(s.RoleAdd(ctx, &pb.AuthRoleAddRequest{Name: name}))
			ok(s.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: name, Role: name}))
		}
		for _, span := range []string{"ab", "bc"} {
			perm := &authpb.Permission{PermType: authpb.Permission_READWRITE, Key: []byte(span[:1]), RangeEnd: []byte(span[1:])}
			ok(s.RoleGrantPermission(ctx, &pb.AuthRoleGrantPermissionRequest{Name: "ann", Perm: perm}))
		}
		ok(s.AuthEnable(ctx, &pb.AuthEnableRequest{}))
		test(c)
	})
}

func (c guardedCluster) want(want error) func(any, error) {
	return func(_ any, got error) {
		c.t.Helper()
		if !errors.Is(got, want) {
			c.t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func (c guardedCluster) logIn(user string) context.Context {
	resp, err := c.servers[0].Authenticate(c.t.Context(), &pb.AuthenticateRequest{Name: user, Password: "secret"})
	c.want(nil)(resp, err)
	return metadata.NewIncomingContext(c.t.Context(), metadata.Pairs("token", resp.Token))
}

// uses reads and writes from "a" up to end through every member.
func (c guardedCluster) uses(ctx context.Context, end string, want error) {
	c.t.Helper()
	for _, s := range c.servers {
		ctx, err := s.identify(ctx, pb.KV_Range_FullMethodName)
		c.want(nil)(ctx, err)
		c.want(want)(s.member.Range(ctx, &pb.RangeRequest{Key: []byte("a"), RangeEnd: []byte(end)}))
		c.want(want)(s.member.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: []byte("a"), RangeEnd: []byte(end)}))
		c.want(want)(nil, s.mayWatch(ctx, []byte("a"), []byte(end)))
	}
}

func (c guardedCluster) changePassword() {
	c.want(nil)(c.servers[1].UserChangePassword(c.t.Context(), &pb.AuthUserChangePasswordRequest{Name: "ann", Password: "other"}))
	for _, s := range c.servers {
		c.want(nil)(nil, s.member.Linearize(c.t.Context()))
	}
}

func TestSimpleTokens(t *testing.T) {
	inGuardedCluster(t, AuthOptions{TokenTTL: time.Minute}, func(c guardedCluster) {
		ann := c.logIn("ann")
		c.uses(c.t.Context(), "c", rpctypes.ErrGRPCUserEmpty)
		c.uses(ann, "c\x00", rpctypes.ErrGRPCPermissionDenied)
		for range 3 {
			c.uses(ann, "c", nil)
			time.Sleep(59 * time.Second)
		}
		time.Sleep(2 * time.Second)
		c.uses(ann, "c", rpctypes.ErrGRPCInvalidAuthToken)

		ann = c.logIn("ann")
		c.want(nil)(c.servers[0].identify(ann, pb.Maintenance_Status_FullMethodName))
		c.want(rpctypes.ErrGRPCPermissionDenied)(c.servers[0].identify(ann, pb.Maintenance_Snapshot_FullMethodName))
		c.want(nil)(c.servers[0].identify(c.logIn("root"), pb.Maintenance_Snapshot_FullMethodName))
		c.changePassword()
		c.uses(ann, "c", rpctypes.ErrGRPCInvalidAuthToken)
	})
}

func writeSigningKeys(t *testing.T) (private, public string) {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	privateDER, errPrivate := x509.MarshalPKCS8PrivateKey(privateKey)
	publicDER, errPublic := x509.MarshalPKIXPublicKey(publicKey)
	private, public = filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "key.pub")
	err = errors.Join(err, errPrivate, errPublic,
		os.WriteFile(private, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: privateDER}), 0o600),
		os.WriteFile(public, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER}), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return private, public
}

func TestSignedTokens(t *testing.T) {
	private, public := writeSigningKeys(t)
	inGuardedCluster(t, AuthOptions{Token: "jwt,sign-method=EdDSA,ttl=1m,priv-key=" + private + ",pub-key=" + public}, func(c guardedCluster) {
		ann := c.logIn("ann")
		c.uses(ann, "c", nil)
		c.uses(ann, "\x00", rpctypes.ErrGRPCPermissionDenied)
		c.changePassword()
		c.uses(ann, "c", rpctypes.ErrGRPCAuthOldRevision)
		time.Sleep(time.Minute)
		c.uses(ann, "c", rpctypes.ErrGRPCInvalidAuthToken)
	})
}

func TestRefusedTokenFlags(t *testing.T) {
	private, public := writeSigningKeys(t)
	_, other := writeSigningKeys(t)
	for flag, want := range map[string]string{
		"opaque":                                  "neither simple nor jwt",
		"jwt,sign-method=none":                    "sign-method",
		"jwt,sign-method=EdDSA":                   "needs priv-key",
		"jwt,sign-method=HS256,secret=x":          `not "secret"`,
		"jwt,sign-method=RS256,pub-key=" + public: public,
		"jwt,sign-method=EdDSA,priv-key=" + private + ",pub-key=" + other: "is not the public key",
	} {
		if err := (AuthOptions{Token: flag}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}

func TestCommonNameIsTheUser(t *testing.T) {
	chains := [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: "ann"}}}}
	for trusted, want := range map[bool]error{true: nil, false: rpctypes.ErrGRPCUserEmpty} {
		inGuardedCluster(t, AuthOptions{ClientCertAuth: trusted}, func(c guardedCluster) {
			c.uses(peer.NewContext(c.t.Context(), &peer.Peer{AuthInfo: credentials.TLSInfo{State: tls.ConnectionState{VerifiedChains: chains}}}), "c", want)
		})
	}
}
