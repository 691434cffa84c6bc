package operator

import (
	"errors"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/operator/plan"
)

func TestOnlyAnUnhealthyClusterIsAskedThroughAnotherMember(t *testing.T) {
	unhealthy := status.FromProto(status.Convert(rpctypes.ErrGRPCUnhealthy).Proto()).Err() // As it comes off the wire.
	for _, answers := range [][]error{{nil}, {unhealthy, nil}, {unhealthy, unhealthy, unhealthy}, {unhealthy, rpctypes.ErrGRPCTimeout}} {
		var got []string
		err := inTurn(plan.Step{Via: "a", Else: []string{"b", "c"}}, func(via string) error {
			got = append(got, via)
			return answers[len(got)-1]
		})
		if !slices.Equal(got, []string{"a", "b", "c"}[:len(answers)]) || !errors.Is(err, answers[len(answers)-1]) {
			t.Errorf("for %v, it asked %v and got %v", answers, got, err)
		}
	}
}
