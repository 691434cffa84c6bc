package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/configfile"
)

const defaultEventBuckets = 4096

var errNoEventLimits = errors.New("limits: Required value: EventRateLimit needs at least one, in --admission-control-config-file")

// An eventLimit gives each namespace, user or source a bucket of its own, or one to the whole server.
type eventLimit struct {
	Type      string `json:"type"`
	QPS       int    `json:"qps"`
	Burst     int    `json:"burst"`
	CacheSize int    `json:"cacheSize"`
}

func parseEventLimits(document []byte, warn configfile.Warn) ([]eventLimit, error) {
	file, err := decodeLeniently[struct {
		metav1.TypeMeta
		Limits []eventLimit `json:"limits"`
	}](document, warn)
	if err != nil {
		return nil, err
	}
	if err := checkConfigurationKind(file.TypeMeta, "eventratelimit"); err != nil {
		return nil, err
	}
	for i, limit := range file.Limits {
		switch types := []string{"Server", "Namespace", "User", "SourceAndObject"}; {
		case !slices.Contains(types, limit.Type):
			return nil, fmt.Errorf("limits[%d].type: %q is none of %v", i, limit.Type, types)
		case limit.QPS <= 0:
			return nil, fmt.Errorf("limits[%d].qps: must be positive", i)
		case limit.Burst <= 0:
			return nil, fmt.Errorf("limits[%d].burst: must be positive", i)
		case limit.CacheSize < 0:
			return nil, fmt.Errorf("limits[%d].cacheSize: must not be negative", i)
		}
	}
	return file.Limits, nil
}

func (l eventLimit) key(a admission.Attributes, event *corev1.Event) string {
	switch about := &event.InvolvedObject; l.Type {
	case "Namespace":
		return a.GetNamespace()
	case "User":
		return a.GetUserInfo().GetName()
	case "SourceAndObject":
		return strings.Join([]string{event.Source.Component, event.Source.Host, about.Kind, about.Namespace, about.Name, string(about.UID), about.APIVersion}, "")
	}
	return ""
}

// eventRateLimit keeps a storm of core Events from the store.
func eventRateLimit(s *server) plugin {
	var mu sync.Mutex
	buckets := make([]*lru.Cache, len(s.eventLimits))
	for i, limit := range s.eventLimits {
		buckets[i] = lru.New(cmp.Or(limit.CacheSize, defaultEventBuckets))
	}
	return plugin{validate: []step{func(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
		event, ok := a.GetObject().(*corev1.Event)
		if !ok || a.IsDryRun() {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		var reached []error
		for i, limit := range s.eventLimits {
			key := limit.key(a, event)
			bucket, ok := buckets[i].Get(key)
			if !ok {
				bucket = rate.NewLimiter(rate.Limit(limit.QPS), limit.Burst)
				buckets[i].Add(key, bucket)
			}
			if !bucket.(*rate.Limiter).Allow() {
				reached = append(reached, fmt.Errorf("limit reached on type %s for key %s", limit.Type, key))
			}
		}
		if reached == nil {
			return nil
		}
		return apierrors.NewTooManyRequestsError(utilerrors.NewAggregate(reached).Error())
	}}}
}
