package builtin

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPortsThatDifferOnlyInProtocolGetAWarning(t *testing.T) {
	udp, tcp, other := corev1.ServicePort{Port: 53, Protocol: "UDP"}, corev1.ServicePort{Port: 53, Protocol: "TCP"}, corev1.ServicePort{Port: 54, Protocol: "TCP"}
	with := func(manifest string, ports ...corev1.ServicePort) *service {
		s := &service{Spec: corev1.ServiceSpec{Ports: ports}}
		if manifest != "" {
			s.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: manifest}
		}
		return s
	}
	for name, c := range map[string]struct {
		s, old *service
		warns  bool
	}{
		"a new Service has both":         {with("", udp, other, tcp), nil, true},
		"an apply has just removed both": {with(`{"spec":{"ports":[{"port":53},{"port":54}]}}`, other), with("", udp, tcp, other), true},
		"an update removes one":          {with("", udp), with("", udp, tcp), false},
		"the numbers differ":             {with("{}", udp, other), with("", udp), false},
	} {
		if got := strings.Join(warnService(c.s, c.old), "\n"); strings.Contains(got, "port 53 is used for both UDP and TCP") != c.warns {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
