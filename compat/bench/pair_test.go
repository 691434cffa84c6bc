package bench

import (
	"net/http"
	"time"

	"github.com/keelson/keelson/compat/harness"
)

const pairPods = 3 * podsPerNamespace

// cpuRatio returns what so many requests cost one subject, over what they cost the other. The two take short turns,
// so that a drift in the machine's speed falls on both. That shows a difference of a few percent, which two whole runs can't.
func cpuRatio(one, other *subject, requests, clients int, send func(s *subject, i int) error) float64 {
	const turn = 200
	oneBefore, otherBefore := one.usage().cpu, other.usage().cpu
	for first := 0; first < requests; first += turn {
		for _, s := range []*subject{one, other} {
			harness.Check(s.b, each(turn, clients, func(i int) error { return send(s, first+i) }))
		}
	}
	time.Sleep(settle)
	return float64(one.usage().cpu-oneBefore) / float64(other.usage().cpu-otherBefore)
}

func createRatio(one, other *subject) float64 {
	one.makeNamespaces(pairPods)
	other.makeNamespaces(pairPods)
	return cpuRatio(one, other, pairPods, 16, func(s *subject, i int) error {
		return s.admin.write(http.MethodPost, podsPath(i), newPod(i, 100), nil)
	})
}

// getRatio reads the Pods that createRatio made.
func getRatio(one, other *subject) float64 {
	return cpuRatio(one, other, 3*pairPods, 16, getPod)
}

// sparseGetRatio is getRatio for servers that go idle between two requests.
func sparseGetRatio(one, other *subject) float64 {
	return cpuRatio(one, other, pairPods/2, 1, func(s *subject, i int) error {
		time.Sleep(2 * time.Millisecond)
		return getPod(s, i)
	})
}

func getPod(s *subject, i int) error {
	return s.admin.send(http.MethodGet, podsPath(i%pairPods)+"/"+podName(i%pairPods), asProtobuf, nil)
}
