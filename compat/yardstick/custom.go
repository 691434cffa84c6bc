//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const databases = 600

// A database is the part of the custom resource that is checked.
type database struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		MaxReplicas int
		Tier        string
		Users       []struct{ Name string }
	}
}

func (d *database) check(i int) error {
	if d.Metadata.Name != nameOf(i) || d.Metadata.UID == "" || len(d.Metadata.ManagedFields) != 1 ||
		d.Spec.MaxReplicas != i+1 || d.Spec.Tier != "standard" || len(d.Spec.Users) != 2 {
		return fmt.Errorf("the Database %s is wrong, or lacks its default or managedFields: %+v", nameOf(i), *d)
	}
	return nil
}

func postJSON(path string, body object) request {
	return request{method: "POST", path: path, accept: mimeJSON, contentType: mimeJSON, body: body}
}

func (p *plane) createDatabase(op *call, i int) error {
	var got database
	if err := p.do(op, postJSON(databasesPath, newDatabase(i, 1, i+1)), &got); err != nil {
		return err
	}
	return got.check(i)
}

// measureCRD times a CRD from its POST to Established, and to the first
// custom resource created.
func (p *plane) measureCRD() error {
	began := time.Now()
	if err := p.do(nil, postJSON(crdsPath, crd), nil); err != nil {
		return err
	}
	err := p.await("the CRD", func() error {
		type condition struct{ Type, Status string }
		var got struct {
			Status struct{ Conditions []condition }
		}
		err := p.do(nil, request{method: "GET", path: crdsPath + "/databases.yardstick.test", accept: mimeJSON}, &got)
		if err == nil && !slices.Contains(got.Status.Conditions, condition{"Established", "True"}) {
			err = errors.New("not Established")
		}
		return err
	})
	if err != nil {
		return err
	}
	p.addMillis("crd.established_ms", time.Since(began))
	var created error
	err = p.await("the CRD to be served", func() error {
		if created = p.createDatabase(nil, 0); statusOf(created) == http.StatusNotFound {
			return created
		}
		return nil
	})
	if err != nil || created != nil {
		return errors.Join(err, created)
	}
	p.addMillis("crd.usable_ms", time.Since(began))
	return nil
}

// measureCustom must come at least 5 s after measureCRD: until then,
// kube-apiserver sleeps 2 s in every create.
func (p *plane) measureCustom() error {
	if err := p.do(nil, postJSON(databasesPath, newDatabase(databases, 3, 2)), nil); statusOf(err) != http.StatusUnprocessableEntity {
		return fmt.Errorf("a Database that breaks the CEL rule wasn't refused with 422: %v", err)
	}
	err := p.measure("cr_create", load{clients: planeClients, ops: databases - 1}, func(op *call) error {
		return p.createDatabase(op, op.seq+1)
	})
	if err != nil {
		return err
	}
	return p.measure("cr_list", load{clients: 1, ops: 3, duration: 4 * time.Second}, func(op *call) error {
		var list struct{ Items []database }
		if err := p.do(op, request{method: "GET", path: databasesPath, accept: mimeJSON}, &list); err != nil {
			return err
		}
		if len(list.Items) != databases {
			return fmt.Errorf("listed %d Databases, want %d", len(list.Items), databases)
		}
		for i := range list.Items {
			if err := list.Items[i].check(i); err != nil {
				return err
			}
		}
		return nil
	})
}
