package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/internal/operator/api"
	"github.com/keelson/keelson/internal/operator/plan"
)

const defaultRecoverAfter = time.Minute

func (r *round) observe(ctx context.Context) (err error) {
	if why := r.cluster.Spec.Pod.Unreadable; why != "" {
		return fmt.Errorf("spec.pod: %s", why)
	}
	if r.creds, err = r.loadCredentials(ctx, r.cluster); err != nil {
		return err
	}
	config, err := json.Marshal(configOf(r.cluster, r.creds))
	if err != nil {
		return err
	}
	r.config = string(config)
	r.observed = plan.Observed{Spec: r.spec(), Ledger: r.cluster.Status.Ledger, Members: map[string]plan.Member{}}
	if last := r.cluster.Status.LastBackup; last != nil {
		r.observed.LastBackup = *last
	}
	for _, look := range []func(context.Context) error{r.listObjects, r.findUnlisted, r.observeRestores, r.observeMembers, r.observeFindings} {
		if err := look(ctx); err != nil {
			return err
		}
	}
	r.observed.Now = time.Now()
	return nil
}

func (r *round) spec() plan.Spec {
	spec := r.cluster.Spec
	s := plan.Spec{
		Name: r.cluster.Name, Size: int(spec.Size), Paused: spec.Paused,
		Template: api.Template{Image: api.Image{Repository: spec.Repository, Version: strings.TrimPrefix(spec.Version, "v")}, Config: digest(r.config)},
		Claims:   spec.Pod.PersistentVolumeClaimSpec != nil, Backups: spec.Backup != nil, Origin: spec.Restore != nil,
		AutomaticRecovery: spec.Backup != nil, RecoverAfter: defaultRecoverAfter,
	}
	if spec.Backup != nil {
		s.BackupStorage, s.Archive = digest(fmt.Sprint(spec.Backup.S3)), spec.Backup.Archive != nil
	}
	if policy := spec.Recovery; policy != nil {
		if policy.Policy != "" {
			s.AutomaticRecovery = policy.Policy == "Automatic"
		}
		if policy.AfterSecond != nil {
			s.RecoverAfter = seconds(*policy.AfterSecond)
		}
	}
	return s
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// listObjects includes members that an earlier cluster of this name left, so that plan can refuse to start over them.
func (r *round) listObjects(ctx context.Context) error {
	var pods corev1.PodList
	var claims corev1.PersistentVolumeClaimList
	for _, list := range []client.ObjectList{&pods, &claims} {
		if err := r.reader.List(ctx, list, client.InNamespace(r.cluster.Namespace), client.MatchingLabels{clusterLabel: r.cluster.Name}); err != nil {
			return err
		}
	}
	ours := func(object client.Object) bool {
		return metav1.IsControlledBy(object, r.cluster) || r.observed.Ledger.Ordinal == 0 || r.seat(object.GetName()) != nil
	}
	r.pods, r.claims = map[string]*corev1.Pod{}, map[string]*corev1.PersistentVolumeClaim{}
	for _, pod := range pods.Items {
		if part := pod.Labels[partLabel]; part == partMember && ours(&pod) {
			r.pods[pod.Name] = &pod
		} else if part == partInspection && metav1.IsControlledBy(&pod, r.cluster) {
			r.inspections = append(r.inspections, &pod)
		} else if part == partArchive && metav1.IsControlledBy(&pod, r.cluster) {
			r.follower = &pod
		}
	}
	for _, claim := range claims.Items {
		if claim.Labels[partLabel] == partMember && ours(&claim) {
			r.claims[claim.Name] = &claim
		}
	}
	return nil
}

// findUnlisted asks by name for what the lists lack. A Pod or a claim that has only lost its labels still holds data.
func (r *round) findUnlisted(ctx context.Context) error {
	for _, seat := range seats(&r.observed.Ledger) {
		// Until a member has run, an object of its name may be someone else's.
		ours := func(object client.Object) bool { return seat.Node != "" || metav1.IsControlledBy(object, r.cluster) }
		if r.pods[seat.Name] == nil {
			var pods corev1.PodList // The operator may list Pods, and not get them.
			if err := r.live.List(ctx, &pods, client.InNamespace(r.cluster.Namespace), client.MatchingFields{metav1.ObjectNameField: seat.Name}); err != nil {
				return err
			}
			if len(pods.Items) > 0 && ours(&pods.Items[0]) {
				r.pods[seat.Name] = &pods.Items[0]
			}
		}
		if seat.Claim && r.claims[seat.Name] == nil {
			claim := &corev1.PersistentVolumeClaim{}
			err := r.live.Get(ctx, client.ObjectKey{Namespace: r.cluster.Namespace, Name: seat.Name}, claim)
			if client.IgnoreNotFound(err) != nil {
				return err
			} else if err == nil && ours(claim) {
				r.claims[seat.Name] = claim
			}
		}
	}
	return nil
}

// seats are the members' and the seed's.
func seats(l *api.Ledger) []api.Seat {
	if l.Succession == nil {
		return l.Seats
	}
	return append(slices.Clone(l.Seats), l.Succession.Seed)
}

func (r *round) seat(name string) *api.Seat {
	for _, seat := range seats(&r.observed.Ledger) {
		if seat.Name == name {
			return &seat
		}
	}
	return nil
}

func (r *round) observeMembers(ctx context.Context) error {
	nodes := map[string]string{} // By member: where it runs, or last ran.
	for name := range r.claims {
		nodes[name] = ""
	}
	for _, seat := range seats(&r.observed.Ledger) {
		nodes[seat.Name] = seat.Node
	}
	for name, pod := range r.pods {
		if _, known := nodes[name]; !known || pod.Spec.NodeName != "" {
			nodes[name] = pod.Spec.NodeName
		}
	}
	answers := r.probeAll(ctx)
	for name, node := range nodes {
		m := plan.Member{Answer: answers[name]}
		var err error
		if m.Node, err = r.nodeState(ctx, node); err != nil {
			return err
		}
		if pod := r.pods[name]; pod != nil {
			m.Pod = readPod(pod, time.Now())
		}
		placed := m.Pod != nil && m.Pod.Node != "" && m.Node != plan.NodeGone
		if m.Claim, err = r.claimState(ctx, r.claims[name], !placed && m.Answer == nil && r.seat(name) != nil); err != nil {
			return err
		}
		if m.Pod == nil && m.Claim == plan.ClaimHeld && r.seat(name) != nil {
			m.Refusal = r.refusal(ctx, name)
		}
		r.observed.Members[name] = m
	}
	return nil
}

// probeAll asks the members at the same time, so that silent ones cost one timeout together.
func (r *round) probeAll(ctx context.Context) map[string]*plan.Answer {
	var running []*corev1.Pod
	for _, seat := range seats(&r.observed.Ledger) {
		if pod := r.pods[seat.Name]; pod != nil && pod.Status.PodIP != "" && storeStatus(pod).State.Running != nil {
			running = append(running, pod)
		}
	}
	results, failures := make([]*plan.Answer, len(running)), make([]error, len(running))
	var probes sync.WaitGroup
	for i, pod := range running {
		if failures[i] = r.silent[pod.UID]; failures[i] == nil {
			probes.Go(func() { results[i], failures[i] = r.probe(ctx, pod) })
		}
	}
	probes.Wait()
	answers := map[string]*plan.Answer{}
	for i, pod := range running {
		answers[pod.Name], r.silent[pod.UID] = results[i], failures[i]
		if failures[i] != nil && storeStatus(pod).Ready && pod.DeletionTimestamp == nil {
			r.unheard = fmt.Sprintf("the operator cannot reach %s: %s", pod.Name, quote(status.Convert(failures[i]).Message()))
		}
	}
	return answers
}
