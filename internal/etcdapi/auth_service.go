package etcdapi

import (
	"context"
	"encoding/base64"
	"errors"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/auth"
	"github.com/keelson/keelson/internal/store/machine"
	"github.com/keelson/keelson/internal/trace"
)

type authService struct {
	pb.UnsafeAuthServer
	*Server
}

func (s authService) Authenticate(ctx context.Context, r *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	if err := s.member.Linearize(ctx); err != nil {
		return nil, err
	}
	for {
		state := s.member.Auth()
		err := checkPassword(state, r)
		if trace.EndStep(ctx, trace.Password); err != nil {
			return nil, err
		}
		token, err := s.tokens.issue(ctx, r.Name, state.Revision)
		if err != nil && !errors.Is(err, rpctypes.ErrGRPCAuthOldRevision) {
			return nil, err
		}
		if err == nil && s.member.Auth().Revision == state.Revision { // Else the password may have changed meanwhile.
			return &pb.AuthenticateResponse{Header: s.member.Header(), Token: token}, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func checkPassword(state *auth.State, r *pb.AuthenticateRequest) error {
	switch user, err := state.User(r.Name); {
	case !state.Enabled:
		return rpctypes.ErrGRPCAuthNotEnabled
	case user.GetOptions().GetNoPassword():
		return auth.ErrNoPassword
	case err != nil || bcrypt.CompareHashAndPassword(user.Password, []byte(r.Password)) != nil:
		return rpctypes.ErrGRPCAuthFailed
	}
	return nil
}

// current returns the newest users and roles, if the caller may make the request.
func (s authService) current(ctx context.Context, request proto.Message) (*auth.State, error) {
	if err := s.member.Linearize(ctx); err != nil {
		return nil, err
	}
	return s.member.Auth(), s.member.Authorize(ctx, request)
}

// hash keeps a password out of the log. It is slow, so a caller who will be refused is refused first.
func (s authService) hash(ctx context.Context, request proto.Message, password string) (string, error) {
	if _, err := s.current(ctx, request); err != nil {
		return "", err
	}
	defer trace.EndStep(ctx, trace.Password)
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), s.opts.Auth.BcryptCost)
	return base64.StdEncoding.EncodeToString(hashed), err
}

func (s authService) UserAdd(ctx context.Context, r *pb.AuthUserAddRequest) (_ *pb.AuthUserAddResponse, err error) {
	add := &pb.AuthUserAddRequest{Name: r.Name, Options: r.Options}
	if !r.Options.GetNoPassword() {
		if add.HashedPassword, err = s.hash(ctx, r, r.Password); err != nil {
			return nil, err
		}
	}
	header, err := s.member.ChangeAuth(ctx, machine.UserAdd, add)
	return &pb.AuthUserAddResponse{Header: header}, err
}

func (s authService) UserChangePassword(ctx context.Context, r *pb.AuthUserChangePasswordRequest) (_ *pb.AuthUserChangePasswordResponse, err error) {
	change := &pb.AuthUserChangePasswordRequest{Name: r.Name, HashedPassword: r.HashedPassword}
	if r.Password != "" {
		if change.HashedPassword, err = s.hash(ctx, r, r.Password); err != nil {
			return nil, err
		}
	}
	header, err := s.member.ChangeAuth(ctx, machine.UserChangePassword, change)
	return &pb.AuthUserChangePasswordResponse{Header: header}, err
}

func (s authService) AuthEnable(ctx context.Context, r *pb.AuthEnableRequest) (*pb.AuthEnableResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.AuthEnable, r)
	return &pb.AuthEnableResponse{Header: header}, err
}

func (s authService) AuthDisable(ctx context.Context, r *pb.AuthDisableRequest) (*pb.AuthDisableResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.AuthDisable, r)
	return &pb.AuthDisableResponse{Header: header}, err
}

func (s authService) UserDelete(ctx context.Context, r *pb.AuthUserDeleteRequest) (*pb.AuthUserDeleteResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.UserDelete, r)
	return &pb.AuthUserDeleteResponse{Header: header}, err
}

func (s authService) UserGrantRole(ctx context.Context, r *pb.AuthUserGrantRoleRequest) (*pb.AuthUserGrantRoleResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.UserGrantRole, r)
	return &pb.AuthUserGrantRoleResponse{Header: header}, err
}

func (s authService) UserRevokeRole(ctx context.Context, r *pb.AuthUserRevokeRoleRequest) (*pb.AuthUserRevokeRoleResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.UserRevokeRole, r)
	return &pb.AuthUserRevokeRoleResponse{Header: header}, err
}

func (s authService) RoleAdd(ctx context.Context, r *pb.AuthRoleAddRequest) (*pb.AuthRoleAddResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.RoleAdd, r)
	return &pb.AuthRoleAddResponse{Header: header}, err
}

func (s authService) RoleDelete(ctx context.Context, r *pb.AuthRoleDeleteRequest) (*pb.AuthRoleDeleteResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.RoleDelete, r)
	return &pb.AuthRoleDeleteResponse{Header: header}, err
}

func (s authService) RoleGrantPermission(ctx context.Context, r *pb.AuthRoleGrantPermissionRequest) (*pb.AuthRoleGrantPermissionResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.RoleGrantPermission, r)
	return &pb.AuthRoleGrantPermissionResponse{Header: header}, err
}

func (s authService) RoleRevokePermission(ctx context.Context, r *pb.AuthRoleRevokePermissionRequest) (*pb.AuthRoleRevokePermissionResponse, error) {
	header, err := s.member.ChangeAuth(ctx, machine.RoleRevokePermission, r)
	return &pb.AuthRoleRevokePermissionResponse{Header: header}, err
}

func (s authService) AuthStatus(ctx context.Context, r *pb.AuthStatusRequest) (*pb.AuthStatusResponse, error) {
	state, err := s.current(ctx, r)
	if err != nil {
		return nil, err
	}
	return &pb.AuthStatusResponse{Header: s.member.Header(), Enabled: state.Enabled, AuthRevision: state.Revision}, nil
}

func (s authService) UserList(ctx context.Context, r *pb.AuthUserListRequest) (*pb.AuthUserListResponse, error) {
	state, err := s.current(ctx, r)
	if err != nil {
		return nil, err
	}
	return &pb.AuthUserListResponse{Header: s.member.Header(), Users: state.UserNames()}, nil
}

func (s authService) RoleList(ctx context.Context, r *pb.AuthRoleListRequest) (*pb.AuthRoleListResponse, error) {
	state, err := s.current(ctx, r)
	if err != nil {
		return nil, err
	}
	return &pb.AuthRoleListResponse{Header: s.member.Header(), Roles: state.RoleNames()}, nil
}

func (s authService) UserGet(ctx context.Context, r *pb.AuthUserGetRequest) (*pb.AuthUserGetResponse, error) {
	state, err := s.current(ctx, r)
	if err != nil {
		return nil, err
	}
	user, err := state.User(r.Name)
	return &pb.AuthUserGetResponse{Header: s.member.Header(), Roles: user.GetRoles()}, err
}

func (s authService) RoleGet(ctx context.Context, r *pb.AuthRoleGetRequest) (*pb.AuthRoleGetResponse, error) {
	state, err := s.current(ctx, r)
	if err != nil {
		return nil, err
	}
	role, err := state.Role(r.Role)
	resp := &pb.AuthRoleGetResponse{Header: s.member.Header(), Perm: role.GetKeyPermission()}
	if r.Role == auth.Root {
		resp.Perm = []*authpb.Permission{{PermType: authpb.Permission_READWRITE, RangeEnd: []byte{0}}}
	}
	return resp, err
}
