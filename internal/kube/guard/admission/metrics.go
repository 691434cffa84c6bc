package admission

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apiserver/pkg/admission"
)

// timedPlugins are those that wait for others or run users' expressions. The rest take less time than timing them would.
var timedPlugins = []string{"MutatingAdmissionPolicy", "MutatingAdmissionWebhook", "ValidatingAdmissionPolicy", "ValidatingAdmissionWebhook", "ResourceQuota"}

type histograms struct {
	registry        *prometheus.Registry
	phases, plugins *prometheus.HistogramVec
}

var durations = sync.OnceValue(func() histograms {
	registry, buckets := prometheus.NewRegistry(), []float64{0.005, 0.025, 0.1, 0.5, 1, 2.5}
	return histograms{
		registry: registry,
		phases: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Buckets: buckets,
			Name: "apiserver_admission_step_admission_duration_seconds", Help: "Time in a phase of admission."}, []string{"type", "operation", "rejected"}),
		plugins: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Buckets: buckets,
			Name: "apiserver_admission_controller_admission_duration_seconds", Help: "Time in an admission plugin."}, []string{"name", "type", "operation", "rejected"}),
	}
})

// Metrics are the times that the process has spent in admission.
func Metrics() prometheus.Gatherer { return durations().registry }

// timed returns a plugin that is timed, if it is one of those that are.
func (p plugin) timed(name string) plugin {
	if !slices.Contains(timedPlugins, name) {
		return p
	}
	return p.timedIn(durations().plugins.MustCurryWith(prometheus.Labels{"name": name}))
}

func (p plugin) timedIn(histogram prometheus.ObserverVec) plugin {
	return plugin{mutate: timeSteps(p.mutate, histogram, "admit"), validate: timeSteps(p.validate, histogram, "validate")}
}

func timeSteps(steps []step, histogram prometheus.ObserverVec, phase string) []step {
	if len(steps) == 0 {
		return nil
	}
	// A success's series is looked up once, since finding it by its labels would cost each write more than most plugins do.
	admitted := map[admission.Operation]func() prometheus.Observer{}
	for _, operation := range []admission.Operation{admission.Create, admission.Update, admission.Delete, admission.Connect} {
		admitted[operation] = sync.OnceValue(func() prometheus.Observer { return histogram.WithLabelValues(phase, string(operation), "false") })
	}
	return []step{func(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
		began := time.Now()
		err := run(ctx, steps, a, o)
		if series, took := admitted[a.GetOperation()], time.Since(began).Seconds(); err == nil && series != nil {
			series().Observe(took)
		} else {
			histogram.WithLabelValues(phase, string(a.GetOperation()), strconv.FormatBool(err != nil)).Observe(took)
		}
		return err
	}}
}
