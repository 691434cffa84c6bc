package operator

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/operator/plan"
)

const (
	// A member that its kubelet finds ready is given longer to answer, as the others are often silent for good reason.
	readyTimeout   = 6 * time.Second
	unreadyTimeout = 2 * time.Second
	changeTimeout  = 10 * time.Second
	// defaultQuota is etcd's, which does not report its quota before 3.6.
	defaultQuota = 2 << 30
)

// dial goes to the Pod's address, and checks the certificate against the member's name, so the operator needs no DNS.
// The connection does not retry: each answer is about one member, now.
func (r *round) dial(pod *corev1.Pod) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if r.creds.client != nil {
		security = grpccredentials.NewTLS(r.creds.client)
	}
	return grpc.NewClient("passthrough:///"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(clientPort)),
		grpc.WithTransportCredentials(security), grpc.WithAuthority(memberHost(r.cluster, pod.Name)), grpc.WithNoProxy())
}

func (r *round) probe(ctx context.Context, pod *corev1.Pod) (*plan.Answer, error) {
	conn, err := r.dial(pod)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	timeout := unreadyTimeout
	if storeStatus(pod).Ready {
		timeout = readyTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	maintenance, cluster := pb.NewMaintenanceClient(conn), pb.NewClusterClient(conn)
	state, err := maintenance.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return nil, err
	}
	id := state.Header.GetMemberId()
	answer := &plan.Answer{
		ClusterID: strconv.FormatUint(state.Header.GetClusterId(), 16), ID: plan.MemberID(id), Leader: state.Leader == id,
		Applied: state.RaftAppliedIndex, Revision: state.Header.GetRevision(),
		Size: state.DbSize, InUse: state.DbSizeInUse, Quota: cmp.Or(max(state.DbSizeQuota, 0), quotaOf(pod)),
	}
	list, _ := cluster.MemberList(ctx, &pb.MemberListRequest{}) // A learner may refuse.
	if state.Leader != 0 && !state.IsLearner {
		if agreed, err := cluster.MemberList(ctx, &pb.MemberListRequest{Linearizable: true}); err == nil {
			list, answer.Serving = agreed, true
		}
	}
	for _, m := range list.GetMembers() {
		peer := plan.Peer{ID: plan.MemberID(m.ID), Name: memberAt(r.cluster, m.PeerURLs), Learner: m.IsLearner, Started: len(m.ClientURLs) > 0}
		if m.ID == id && peer.Name != pod.Name {
			return nil, errors.New("another member has its address")
		}
		answer.Peers = append(answer.Peers, peer)
	}
	if answer.Serving && len(state.Errors) > 0 { // Asking for alarms costs etcd a write.
		alarms, _ := maintenance.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET}) // The next round asks again.
		for _, alarm := range alarms.GetAlarms() {
			answer.Alarms = append(answer.Alarms, plan.Alarm{Member: plan.MemberID(alarm.MemberID), Corrupt: alarm.Alarm == pb.AlarmType_CORRUPT})
		}
	}
	return answer, nil
}

func quotaOf(pod *corev1.Pod) int64 {
	for _, container := range pod.Spec.Containers {
		for _, env := range container.Env {
			if quota, err := strconv.ParseInt(env.Value, 10, 64); env.Name == "ETCD_QUOTA_BACKEND_BYTES" && err == nil && quota > 0 {
				return quota
			}
		}
	}
	return defaultQuota
}

// change sends a step's request to the store.
func (r *round) change(ctx context.Context, step plan.Step) error {
	return inTurn(step, func(via string) error { return r.changeVia(ctx, via, step) })
}

func inTurn(step plan.Step, ask func(via string) error) error {
	err := ask(step.Via)
	for _, via := range step.Else {
		if errors.Is(err, rpctypes.ErrGRPCUnhealthy) {
			err = ask(via)
		}
	}
	return err
}

func (r *round) changeVia(ctx context.Context, via string, step plan.Step) error {
	conn, err := r.dial(r.pods[via])
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	maintenance, cluster, id := pb.NewMaintenanceClient(conn), pb.NewClusterClient(conn), uint64(step.ID)
	if step.Action == plan.Defragment {
		_, err = maintenance.Defragment(ctx, &pb.DefragmentRequest{})
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	switch step.Action {
	case plan.AddLearner:
		_, err = cluster.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{peerURL(r.cluster, step.Member)}, IsLearner: true})
	case plan.Promote:
		_, err = cluster.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})
	case plan.Remove:
		_, err = cluster.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
	case plan.MoveLeader:
		_, err = maintenance.MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: id})
	case plan.Disarm:
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: uint64(step.Alarm.Member), Alarm: pb.AlarmType_NOSPACE}
		if step.Alarm.Corrupt {
			request.Alarm = pb.AlarmType_CORRUPT
		}
		_, err = maintenance.Alarm(ctx, request)
	}
	return err
}

// passing reports whether every error in err is one that a later round outgrows, such as "unhealthy cluster".
func passing(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			if !passing(each) {
				return false
			}
		}
		return true
	}
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.FailedPrecondition, codes.NotFound:
		return true
	}
	return errors.Is(rpctypes.Error(err), rpctypes.ErrMemberNotEnoughStarted) || apierrors.IsConflict(err) || errors.Is(err, context.Canceled)
}
