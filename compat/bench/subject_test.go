package bench

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/keelson/keelson/compat/harness"
)

const mebibyte = 1 << 20

// A subject is a control plane under measurement.
type subject struct {
	*harness.Plane
	b     *testing.B
	admin *client
	// store is the reference's etcd. Keelson has no second process.
	store *harness.Process
}

func startKeelson(b *testing.B, flags ...string) *subject {
	p := harness.StartKeelson(b, append(flags, "--controllers=all")...)
	return &subject{Plane: p, b: b, admin: newClient(b, p.Config)}
}

const largeQuota = "--quota-backend-bytes=8589934592"

func startReference(b *testing.B) *subject {
	etcd := harness.StartEtcd(b, largeQuota)
	p := harness.StartAPIServer(b, []string{harness.Reference(b, "kube-apiserver")}, etcd.URL)
	return &subject{Plane: p, b: b, admin: newClient(b, p.Config), store: etcd.Process}
}

// onBoth measures the references and then Keelson. Each has stopped before the next starts.
func onBoth[Result any](b *testing.B, measure func(*subject) Result) (reference, keelson Result) {
	part(b, "references", func(b *testing.B) { reference = measure(startReference(b)) })
	part(b, "keelson", func(b *testing.B) { keelson = measure(startKeelson(b)) })
	return reference, keelson
}

// usage is what a subject's processes have used.
type usage struct {
	cpu time.Duration
	// In MiB. Heap is the resident memory that no file backs.
	resident, peak, heap float64
}

func (s *subject) usage() (sum usage) {
	for _, process := range []*harness.Process{s.Process, s.store} {
		if process == nil {
			continue
		}
		proc := harness.Must(procfs.NewProc(process.PID()))(s.b)
		status := harness.Must(proc.NewStatus())(s.b)
		sum.cpu += time.Duration(harness.Must(proc.Stat())(s.b).CPUTime() * float64(time.Second))
		sum.resident += float64(status.VmRSS) / mebibyte
		sum.peak += float64(status.VmHWM) / mebibyte
		sum.heap += float64(status.RssAnon) / mebibyte
	}
	return sum
}

// settle lets work that a server has put off be charged to what caused it.
const settle = time.Second

func (s *subject) cpuOf(work func()) time.Duration {
	before := s.usage().cpu
	work()
	time.Sleep(settle)
	return s.usage().cpu - before
}

// heapGrowth returns how far the heap rose while work ran, in MiB.
func (s *subject) heapGrowth(work func() error) float64 {
	time.Sleep(3 * settle) // Or what earlier work left would hide the growth.
	before := s.usage().heap
	done := make(chan error)
	go func() { done <- work() }()
	for highest := before; ; {
		select {
		case err := <-done:
			harness.Check(s.b, err)
			return highest - before
		case <-time.After(20 * time.Millisecond):
			highest = max(highest, s.usage().heap)
		}
	}
}
