//go:build linux

package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	planePods    = 3000
	planeClients = 32
)

func planeLoad(r *run) error {
	p, err := r.startPlane()
	if err != nil {
		return err
	}
	pods := &podSet{plane: p, want: make([]podState, planePods)}
	step := func(name string, l load, op func(*call) error) func() error {
		return func() error { return r.measure(name, l, op) }
	}
	lists := func(name string, clients int, accept string, byApp bool) func() error {
		return func() error {
			return pods.measureLists(name, load{clients: clients, ops: 3 * clients, duration: 4 * time.Second}, accept, byApp)
		}
	}
	err = inOrder(
		p.prepare,
		p.measureCRD,
		step("create", load{clients: planeClients, ops: planePods}, pods.create),
		step("patch", load{clients: planeClients, ops: 500}, func(op *call) error { return pods.start(op, op.seq) }),
		p.measureApplies,
		p.measureLeases,
		step("get", load{clients: planeClients, duration: 4 * time.Second}, pods.get),
		lists("list_pb", 1, mimeProtobuf, false),
		lists("list_json", 1, mimeJSON, false),
		lists("list_label", 4, mimeProtobuf, true),
		pods.measureWatch,
		p.measureCustom,
	)
	if err != nil {
		return err
	}
	r.addMemory("end")
	r.addBytes("end.disk_mib", diskBytes(p.dataDir))
	return nil
}

// measureApplies has each client change the image of a Deployment of its own.
func (p *plane) measureApplies() error {
	generations := make([]int, planeClients)
	apply := func(op *call) error {
		generations[op.client]++
		generation := generations[op.client]
		var got appsv1.Deployment
		err := p.do(op, request{
			method: "PATCH", path: deploymentsPath + "/" + nameOf(op.client) + "?fieldManager=yardstick",
			contentType: mimeApply, body: newDeployment(op.client, generation),
		}, &got)
		if err != nil {
			return err
		}
		containers, managers := got.Spec.Template.Spec.Containers, got.ManagedFields
		if got.Generation != int64(generation) || len(containers) != 2 || containers[0].Image != imageOf(generation) ||
			len(managers) != 1 || managers[0].Operation != metav1.ManagedFieldsOperationApply || ownsLittle(managers[0]) {
			return fmt.Errorf("the Deployment %s at generation %d isn't what apply %d should leave", got.Name, got.Generation, generation)
		}
		return nil
	}
	if _, err := (load{clients: planeClients, ops: planeClients}).drive(apply); err != nil {
		return err
	}
	return p.measure("apply", load{clients: planeClients, ops: 6 * planeClients}, apply)
}
