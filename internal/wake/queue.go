package wake

import "sync"

// A Queue hands work to one goroutine without blocking. Those who put must bound what it holds.
type Queue[T any] struct {
	// Ready is raised by each item.
	Ready Signal

	mu    sync.Mutex
	items []T
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{Ready: New()} }

// Put adds an item.
func (q *Queue[T]) Put(item T) { q.Merge(item, func(*T, T) bool { return false }) }

// Merge is Put, unless the last item that still waits can absorb this one.
func (q *Queue[T]) Merge(item T, absorb func(last *T, next T) bool) {
	q.mu.Lock()
	if last := len(q.items) - 1; last < 0 || !absorb(&q.items[last], item) {
		q.items = append(q.items, item)
	}
	q.mu.Unlock()
	q.Ready.Raise()
}

// TakeAll empties the queue. It doesn't wait.
func (q *Queue[T]) TakeAll() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
