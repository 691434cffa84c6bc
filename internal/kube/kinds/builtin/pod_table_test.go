package builtin

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The comparisons with kube-apiserver leave ages out, since no two servers answer at the same instant.
func TestRestartsShowTheAgeOfTheLatest(t *testing.T) {
	var restarts podRestarts
	for _, hours := range []time.Duration{200, 100, 300} {
		end := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(time.Now().Add(-hours * time.Hour))}
		restarts.add(&corev1.ContainerStatus{RestartCount: 2, LastTerminationState: corev1.ContainerState{Terminated: end}})
	}
	if got, want := restarts.String(), "6 (4d4h ago)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
