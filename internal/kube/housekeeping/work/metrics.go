package work

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/util/workqueue"
)

// queueMetrics are the workqueue_* families. client-go would keep them for a queue that has a name,
// but with a timer for each, which wakes an idle process twice a second. Here the scrape does that timer's work.
type queueMetrics struct {
	registry       *prometheus.Registry
	adds, retries  *prometheus.CounterVec
	waited, worked *prometheus.HistogramVec
	// open has the queues that aren't shut down, each as a gauged.
	open sync.Map
}

// gauges are what a queue is doing at the moment.
type gauges struct {
	depth               int
	unfinished, longest time.Duration
}

type gauged interface {
	addGauges(byName map[string]gauges)
}

var (
	nameLabel      = []string{"name"}
	depthDesc      = prometheus.NewDesc("workqueue_depth", "Tasks that wait in a queue.", nameLabel, nil)
	unfinishedDesc = prometheus.NewDesc("workqueue_unfinished_work_seconds", "Time spent so far on all the tasks that are under way.", nameLabel, nil)
	longestDesc    = prometheus.NewDesc("workqueue_longest_running_processor_seconds", "Time spent so far on the oldest task that is under way.", nameLabel, nil)
)

var metrics = sync.OnceValue(func() *queueMetrics {
	registry := prometheus.NewRegistry()
	with, buckets := promauto.With(registry), []float64{1e-5, 1e-4, 0.001, 0.01, 0.1, 1, 10}
	m := &queueMetrics{
		registry: registry,
		adds:     with.NewCounterVec(prometheus.CounterOpts{Name: "workqueue_adds_total", Help: "Tasks that were put in a queue."}, nameLabel),
		retries:  with.NewCounterVec(prometheus.CounterOpts{Name: "workqueue_retries_total", Help: "Tasks that failed and were put off."}, nameLabel),
		waited: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: buckets,
			Name: "workqueue_queue_duration_seconds", Help: "Time that a task waited in its queue."}, nameLabel),
		worked: with.NewHistogramVec(prometheus.HistogramOpts{Buckets: buckets,
			Name: "workqueue_work_duration_seconds", Help: "Time that a task took."}, nameLabel),
	}
	registry.MustRegister(prometheus.CollectorFunc(m.collectGauges))
	return m
})

// Metrics are those of the process's queues.
func Metrics() prometheus.Gatherer { return metrics().registry }

func (m *queueMetrics) collectGauges(into chan<- prometheus.Metric) {
	byName := map[string]gauges{}
	for queue := range m.open.Range {
		queue.(gauged).addGauges(byName)
	}
	for name, g := range byName {
		into <- prometheus.MustNewConstMetric(depthDesc, prometheus.GaugeValue, float64(g.depth), name)
		into <- prometheus.MustNewConstMetric(unfinishedDesc, prometheus.GaugeValue, g.unfinished.Seconds(), name)
		into <- prometheus.MustNewConstMetric(longestDesc, prometheus.GaugeValue, g.longest.Seconds(), name)
	}
}

// Measured returns a queue of client-go's that counts in Metrics under a name.
func Measured[T comparable](name string, limiter workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] {
	m := metrics()
	line := &timedLine[T]{adds: m.adds.WithLabelValues(name), waited: m.waited.WithLabelValues(name)}
	plain := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Queue: line})
	q := &measuredQueue[T]{
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[T]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Queue: plain}),
		}),
		name: name, retries: m.retries.WithLabelValues(name), worked: m.worked.WithLabelValues(name), began: map[T]time.Time{},
	}
	m.open.Store(q, true)
	return q
}

type measuredQueue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
	name    string
	retries prometheus.Counter
	worked  prometheus.Observer

	mu    sync.Mutex
	began map[T]time.Time // of the tasks that are under way
}

func (q *measuredQueue[T]) Get() (task T, closed bool) {
	if task, closed = q.TypedRateLimitingInterface.Get(); !closed {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.began[task] = time.Now()
	}
	return task, closed
}

func (q *measuredQueue[T]) Done(task T) {
	q.mu.Lock()
	q.worked.Observe(time.Since(q.began[task]).Seconds())
	delete(q.began, task)
	q.mu.Unlock()
	q.TypedRateLimitingInterface.Done(task)
}

func (q *measuredQueue[T]) AddRateLimited(task T) {
	q.retries.Inc()
	q.TypedRateLimitingInterface.AddRateLimited(task)
}

func (q *measuredQueue[T]) ShutDown() {
	metrics().open.Delete(q)
	q.TypedRateLimitingInterface.ShutDown()
}

func (q *measuredQueue[T]) addGauges(byName map[string]gauges) {
	g := byName[q.name]
	g.depth += q.Len()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, began := range q.began {
		spent := time.Since(began)
		g.unfinished, g.longest = g.unfinished+spent, max(g.longest, spent)
	}
	byName[q.name] = g
}

// A timedLine holds the tasks that wait, in order. client-go calls it under the queue's lock.
type timedLine[T comparable] struct {
	waiting []arrival[T]
	adds    prometheus.Counter
	waited  prometheus.Observer
}

type arrival[T comparable] struct {
	task T
	at   time.Time
}

func (l *timedLine[T]) Touch(T)  {}
func (l *timedLine[T]) Len() int { return len(l.waiting) }

func (l *timedLine[T]) Push(task T) {
	l.adds.Inc()
	l.waiting = append(l.waiting, arrival[T]{task, time.Now()})
}

func (l *timedLine[T]) Pop() T {
	first := l.waiting[0]
	l.waiting[0], l.waiting = arrival[T]{}, l.waiting[1:] // Or the array would keep the task alive.
	l.waited.Observe(time.Since(first.at).Seconds())
	return first.task
}
