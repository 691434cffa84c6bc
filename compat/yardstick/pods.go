//go:build linux

package main

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A podSet is the Pods in a plane and what each should look like.
type podSet struct {
	*plane
	want []podState
}

// A podState is what changes, or differs from Pod to Pod.
type podState struct {
	uid     types.UID
	version string
	ip      string
}

// check compares a Pod with what was last written, including what the server
// must add: defaults, status, the ServiceAccount's volume and managedFields.
func (s *podSet) check(pod *corev1.Pod, i int) error {
	got := podState{pod.UID, pod.ResourceVersion, pod.Status.PodIP}
	if pod.Name != nameOf(i) || pod.Labels["app"] != appOf(i) || got != s.want[i] || got.uid == "" || got.version == "" {
		return fmt.Errorf("got Pod %s %+v, want %s %+v", pod.Name, got, nameOf(i), s.want[i])
	}
	phase, statuses, managers := corev1.PodPending, 0, 1
	if got.ip != "" {
		phase, statuses, managers = corev1.PodRunning, 2, 2
	}
	spec, problem := &pod.Spec, ""
	switch {
	case len(spec.Containers) != 2 || len(spec.Containers[0].Env) != 5 || spec.Containers[0].LivenessProbe == nil:
		problem = "part of its spec"
	case spec.DNSPolicy != corev1.DNSClusterFirst || spec.Containers[0].LivenessProbe.FailureThreshold != 3:
		problem = "defaults"
	case spec.ServiceAccountName != "default" || len(spec.Volumes) != 4:
		problem = "what ServiceAccount admission adds"
	case pod.Status.Phase != phase || pod.Status.QOSClass != corev1.PodQOSBurstable || len(pod.Status.ContainerStatuses) != statuses:
		problem = "the right status"
	case len(pod.ManagedFields) != managers || slices.ContainsFunc(pod.ManagedFields, ownsLittle):
		problem = "managedFields"
	default:
		return nil
	}
	return fmt.Errorf("the Pod %s lacks %s", pod.Name, problem)
}

func ownsLittle(m metav1.ManagedFieldsEntry) bool {
	return m.FieldsV1 == nil || m.FieldsV1.Size() < 200
}

func (s *podSet) create(op *call) error {
	var pod corev1.Pod
	if err := s.do(op, create(podsPath, newPod(op.seq)), &pod); err != nil {
		return err
	}
	s.want[op.seq] = podState{uid: pod.UID, version: pod.ResourceVersion}
	return s.check(&pod, op.seq)
}

// start patches the status of Pod i to Running.
func (s *podSet) start(op *call, i int) error {
	var pod corev1.Pod
	q := request{method: "PATCH", path: podsPath + "/" + nameOf(i) + "/status", contentType: mimePatch, body: runningStatus(i)}
	if err := s.do(op, q, &pod); err != nil {
		return err
	}
	if number(pod.ResourceVersion) <= number(s.want[i].version) {
		return fmt.Errorf("the Pod %s went from version %s to %s", pod.Name, s.want[i].version, pod.ResourceVersion)
	}
	s.want[i].version, s.want[i].ip = pod.ResourceVersion, podIP(i)
	return s.check(&pod, i)
}

func (s *podSet) get(op *call) error {
	var pod corev1.Pod
	i := op.seq * 7919 % len(s.want)
	if err := s.do(op, get(podsPath+"/"+nameOf(i)), &pod); err != nil {
		return err
	}
	return s.check(&pod, i)
}

// measureLists makes consistent, unpaged LISTs: of all Pods, or by app label.
// Distinct answers are decoded and checked afterwards, off the clock.
func (s *podSet) measureLists(name string, l load, accept string, byApp bool) error {
	type answer struct {
		first int
		hash  uint64
	}
	seed, step := maphash.MakeSeed(), 1
	if byApp {
		step = apps
	}
	q := request{method: "GET", path: podsPath, accept: accept}
	var answers sync.Map
	err := s.measure(name, l, func(op *call) error {
		q := q
		if byApp {
			q.path += "?labelSelector=app%3D" + appOf(op.seq)
		}
		var body []byte
		err := s.do(op, q, &body)
		answers.LoadOrStore(answer{op.seq % step, maphash.Bytes(seed, body)}, body)
		return err
	})
	if err != nil {
		return err
	}
	for key, body := range answers.Range {
		var list corev1.PodList
		if err := q.decode(body.([]byte), &list); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if want := len(s.want) / step; len(list.Items) != want || list.Continue != "" {
			return fmt.Errorf("%s: listed %d Pods, want %d", name, len(list.Items), want)
		}
		for j := range list.Items {
			if err := s.check(&list.Items[j], key.(answer).first+j*step); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// measureWatch starts the last Pods, still Pending, while many watch.
func (s *podSet) measureWatch() error {
	const watchers, writes = 100, 150
	first := len(s.want) - writes
	ctx, cancel := context.WithTimeout(s.ctx, 40*time.Second)
	defer cancel()
	var list corev1.PodList
	if err := s.do(nil, get(podsPath+"?limit=1"), &list); err != nil {
		return err
	}
	index := map[string]int{}
	for seq := range writes {
		index[nameOf(first+seq)] = seq
	}
	var all []watcher
	for w := range watchers {
		stream, err := s.open(ctx, s.conns[w%connections], get(podsPath+"?watch=true&resourceVersion="+list.ResourceVersion))
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		version := number(list.ResourceVersion)
		all = append(all, func() (int, error) {
			var pod corev1.Pod
			kind, err := readEvent(stream, &pod)
			if err != nil {
				return 0, err
			}
			seq, known := index[pod.Name]
			if kind != "MODIFIED" || !known || number(pod.ResourceVersion) <= version ||
				pod.Status.PodIP != podIP(first+seq) || len(pod.Spec.Containers) != 2 {
				return 0, fmt.Errorf("wrong event %s %s@%s after version %d", kind, pod.Name, pod.ResourceVersion, version)
			}
			version = number(pod.ResourceVersion)
			return seq, nil
		})
	}
	return s.fanOut("watch", all, load{clients: 4, ops: writes}, func(op *call) error { return s.start(op, first+op.seq) })
}
