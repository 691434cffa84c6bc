// Package nodes makes the simulated Nodes, and does their kubelets' part: Pods' statuses, their removal, and their logs.
package nodes

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/simulate/cluster"
)

const (
	// Max is how many Nodes there can be. Each has a /18 of 10.128.0.0/9 for its Pods.
	Max         = 500
	namePrefix  = "simulated-"
	kubeletPort = 10250
	zones       = 3
)

// Add adds the kubelets, and the controllers that act on a Node's taints.
func Add(c *cluster.Cluster) {
	addKubelet(c)
	addTaintEviction(c)
	cluster.Reconcile(c.Nodes, "node-controller", func(ctx context.Context, node *corev1.Node) error {
		if !cluster.IsSimulated(node) {
			return nil
		}
		_, err := c.Nodes.Update(ctx, node, taintIfCordoned)
		return err
	})
}

func taintIfCordoned(node *corev1.Node) {
	isCordon := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }
	if !node.Spec.Unschedulable {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isCordon)
	} else if !slices.ContainsFunc(node.Spec.Taints, isCordon) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(cluster.Now())})
	}
}

// Register makes the Nodes that are missing, and deletes those that an earlier start made beyond count.
func Register(ctx context.Context, c *cluster.Cluster, count int) error {
	var missing []*corev1.Node
	for number := 1; number <= count; number++ {
		if _, found := c.Nodes.Get("", namePrefix+strconv.Itoa(number)); !found {
			missing = append(missing, newNode(number))
		}
	}
	err := cluster.ForEach(missing, func(node *corev1.Node) error {
		if _, err := c.Nodes.Create(ctx, node); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	surplus := cluster.Filter(c.SimulatedNodes(), func(node *corev1.Node) bool { return numberOf(node.Name) > count })
	return cluster.ForEach(surplus, func(node *corev1.Node) error { return c.Nodes.Delete(ctx, node) })
}

// numberOf returns 0 for a name that the simulation doesn't give.
func numberOf(name string) int {
	digits, ours := strings.CutPrefix(name, namePrefix)
	if number, err := strconv.Atoi(digits); ours && err == nil && number > 0 && number <= Max {
		return number
	}
	return 0
}

func addressOf(number int) string { return fmt.Sprintf("10.127.%d.%d", number/250, number%250+1) }

func podRangeOf(number int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(128 + number/4), byte(number % 4 * 64), 0}), 18)
}

func newNode(number int) *corev1.Node {
	name, now, version := namePrefix+strconv.Itoa(number), cluster.Now(), server.Version(level.Served()).GitVersion
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("10000"),
	}
	condition := func(conditionType corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: conditionType, Status: status, Reason: reason, Message: "The Node is simulated.", LastHeartbeatTime: now, LastTransitionTime: now}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{cluster.SimulatedAnnotation: name},
			Labels: map[string]string{
				corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
				corev1.LabelTopologyRegion: "simulated", corev1.LabelTopologyZone: fmt.Sprintf("simulated-%c", 'a'+(number-1)%zones),
			},
		},
		Spec: corev1.NodeSpec{PodCIDR: podRangeOf(number).String(), PodCIDRs: []string{podRangeOf(number).String()}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{
				condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
				condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
				condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
				condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
			},
			// With a host name among these, the server would look it up in the machine's DNS.
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addressOf(number)}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem: "linux", Architecture: runtime.GOARCH, OSImage: "Simulated by Keelson",
				KubeletVersion: version, ContainerRuntimeVersion: "simulated://" + strings.TrimPrefix(version, "v"),
			},
		},
	}
}

// onPodsOfChangedNodes queues a Node's Pods when that changes.
func onPodsOfChangedNodes(c *cluster.Cluster, q cluster.Queue) {
	c.OnNodeChange(func(name string) {
		for _, pod := range c.Pods.All() {
			if pod.Spec.NodeName == name {
				q.Add(cluster.KeyOf(pod))
			}
		}
	})
}
