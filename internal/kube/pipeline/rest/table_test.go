package rest_test

import (
	"reflect"
	"testing"
	"testing/synctest"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/level/leveltest"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/must"
)

func oneOf[T any](options ...T) func(*T, randfill.Continue) {
	return func(value *T, c randfill.Continue) { *value = options[c.Intn(len(options))] }
}

// A table's rows are the same from the members that it says it reads as from whole objects.
func TestTablesReadWhatTheySay(t *testing.T) {
	leveltest.At(t, func(t *testing.T) {
		// Random text would take none of the branches that lead to further members.
		filler := newFiller().Funcs(
			oneOf("", "a", "Completed", "NodeLost", corev1.PodReasonSchedulingGated, "node-role.kubernetes.io/a"),
			oneOf(corev1.ConditionTrue, corev1.ConditionFalse), oneOf(corev1.PodReady, corev1.PodInitialized, corev1.PodScheduled),
			oneOf(corev1.PodRunning, corev1.PodFailed), oneOf(corev1.ContainerRestartPolicyAlways), oneOf(corev1.NodeReady),
			oneOf(corev1.NodeInternalIP, corev1.NodeExternalIP), oneOf(batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuspended),
		)
		for _, k := range protobufKinds {
			synctest.Test(t, func(t *testing.T) { // So that ages stand still.
				for i := 0; i < 100 && k.Table.Reads != nil; i++ {
					obj := k.New()
					filler.Fill(obj)
					must.Get(k.Normalize(obj))
					item := codec.Encoded(must.Get(codec.Marshal(obj, codec.Protobuf)), codec.Protobuf, k)
					got, want := k.Table.Row(must.Get(item.DecodeForTable(k)).(kind.Object)), k.Table.Row(must.Get(item.Decode()).(kind.Object))
					if !reflect.DeepEqual(got, want) {
						t.Fatalf("%s:\n got %v\nwant %v", k.GVK(), got, want)
					}
				}
			})
		}
	}, level.Oldest, level.Newest)
}
